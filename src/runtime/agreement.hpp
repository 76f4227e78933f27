#pragma once

#include "runtime/natives.hpp"

namespace hetccl {

/// Where a communicator's ranks stand in the one that it was split or shrunk from.
struct Ancestry {
  const Topology* parent = nullptr;
  std::span<const Rank> members;
  std::shared_ptr<void> defaultStream;
};

/// Called by all ranks together: checks that their settings agree, finds the topology, and starts the vendors'
/// libraries.
Job agreeOnJob(Control& control, Device& device, const Settings& settings, const Ancestry& ancestry, Natives& natives,
               const Failure& failure);

}  // namespace hetccl
