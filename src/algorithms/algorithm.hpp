#pragma once

#include <functional>
#include <string>

#include "plan/builder.hpp"
#include "plan/call.hpp"
#include "plan/job.hpp"

namespace hetccl {

/// A way to do one call. What all ranks' plans have in common is already worked out. It refers to its job.
struct Algorithm {
  std::string name;
  std::function<Plan(Rank)> planFor;
};

/// The best algorithm for a collective call. Every rank makes the same choice.
Algorithm chooseAlgorithm(const Job& job, const Call& call);

/// Makes a rank's plan for one alltoAllV that of another, far sooner than planning would. Says whether it could.
bool rebindCounts(Plan& plan, const Call& from, const Call& to, Rank self);

/// Whether an alltoAllV needs Call::matrix, for which the ranks first exchange their counts.
bool needsCountMatrix(const Job& job);

/// A send or a receive. `slotBytes` is the staging memory that this peer and direction have, if the peer is on the
/// network.
Plan transferPlan(const Job& job, Rank self, Rank other, bool sends, size_t bytes, size_t slotBytes);
/// The same, but never through the vendor's library.
Plan slotTransferPlan(const Job& job, Rank self, Rank other, bool sends, size_t bytes, size_t slotBytes);

}  // namespace hetccl
