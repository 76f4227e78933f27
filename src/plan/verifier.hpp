#pragma once

#include <span>

#include "plan/call.hpp"
#include "plan/job.hpp"
#include "plan/plan.hpp"

namespace hetccl {

/// What holds at every instant, in any order in which the executor may run the plans.
struct Bounds {
  int fanIn = 0;         ///< The most senders that one rank has given credit to for data.
  int networkFanIn = 0;  ///< The same, counting only senders on the network.
  size_t rounds = 0;     ///< The most loops with data in one plan.
};

/// Runs all ranks' plans of one collective on symbols, each strictly in serial order and within the job's staging
/// memory. Throws, naming the rank and the fault, unless they finish and every output byte is written once with exactly
/// the right contributions, in the same bits on every rank. `calls` has one call for all ranks, or one for each.
Bounds verify(const Job& job, std::span<const Call> calls, std::span<const Plan> plans, bool inPlace);

}  // namespace hetccl
