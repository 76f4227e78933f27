#pragma once

#include <string>

#include "plan/tuning.hpp"
#include "topology/topology.hpp"

namespace hetccl {

/// What `hetccl bench alltoall --sweep` saves, and HETCCL_TUNING loads.
struct TuningFile {
  int ranks = 0;
  int hosts = 0;
  Tuning tuning;

  /// The rules hold only for communicators of the shape that they were measured on.
  Tuning tuningFor(const Topology& topology) const;
};

std::string toJson(const TuningFile& file);
TuningFile loadTuning(const std::string& path);

}  // namespace hetccl
