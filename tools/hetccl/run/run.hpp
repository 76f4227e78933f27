#pragma once

#include <string>
#include <vector>

namespace hetccl {

inline constexpr int maxLocalRanks = 4096;

struct RunOptions {
  int ranks = 1;
  std::vector<std::string> devices;  ///< By rank. A shorter list is repeated.
  std::vector<std::string> command;
  bool label = true;  ///< Each line of output gets its rank.
  bool bind = true;   ///< Each rank gets an equal share of the cores, if there are enough.
  bool nccl = false;  ///< Ranks that call NCCL or RCCL get hetccl.
};

/// Runs the ranks of a job on this machine, and returns the exit status of the first that failed, or 0. No process of
/// the job outlives the call, or this process. It forks, so call it before there are other threads.
int runRanks(const RunOptions& options);

}  // namespace hetccl
