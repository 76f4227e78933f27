#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "run/run.hpp"

namespace hetccl {

/// How one rank's process differs from the launcher's.
struct RankSetup {
  std::map<std::string, std::string> environment;
  std::vector<uint16_t> cores;  ///< Empty: not bound.
};

struct JobSetup {
  std::vector<RankSetup> ranks;
  Descriptor masterPort;  ///< Bound but not listening, so that the port is free for PyTorch's store and nobody else.
};

/// Throws if the options cannot be honoured.
JobSetup setUpJob(const RunOptions& options);

}  // namespace hetccl
