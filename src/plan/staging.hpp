#pragma once

#include "base/settings.hpp"
#include "topology/topology.hpp"

namespace hetccl {

/// How every rank's staging budget is divided. It is the same on all ranks, so plans may depend on it.
struct Staging {
  /// Messages that a shared-memory ring holds at once.
  static constexpr size_t ringMessages = 64;
  /// Slots behind each ring between host ranks, which pass to and fro. A power of two.
  static constexpr uint32_t shuttles = 4;

  size_t ring = 0;      ///< For collectives, from each peer that shares memory with this rank.
  size_t pairRing = 0;  ///< The same for point-to-point calls.
  size_t shuttle = 0;   ///< Each shuttle's bytes; 0 if the budget has none to spare.
  size_t pool = 0;      ///< For collectives, in each direction, for all network peers together.
  size_t pairPool = 0;  ///< For point-to-point calls with all network peers, in both directions together.
  size_t eager = 0;     ///< What all network peers together may send ahead of our receives.
  size_t scratch = 0;   ///< For values between two steps.
  size_t chunk = 0;     ///< No chunk is larger. A device without a kernel hands one to the host to reduce.
};

/// Throws if the budget is too small for this job.
Staging divideBudget(const Topology& topology, const Settings& settings);

/// Whether some host has more ranks than cores, so that a waiting rank should give way at once.
bool crowded(const Topology& topology);

}  // namespace hetccl
