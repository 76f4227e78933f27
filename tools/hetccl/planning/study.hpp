#pragma once

#include <string>
#include <vector>

#include "check/call.hpp"
#include "plan/traffic.hpp"
#include "plan/verifier.hpp"

namespace hetccl::planning {

/// The job that ranks with this hardware and these settings would agree on.
Job jobFor(const Topology& topology, const Settings& settings);

/// The call as the library of that rank sees it.
Call libraryCall(const Job& job, const checking::Call& call, Rank rank);

/// Throws if a job of so many ranks is too large to verify.
void requireVerifiable(checking::Kind kind, int ranks);

/// All ranks' plans for one call, verified.
struct Study {
  /// Throws if the plans are wrong, or too long to verify. The job must outlive it.
  Study(const Job& job, const checking::Call& asked);

  const Job& job;
  checking::Call asked;
  std::vector<Call> calls;  ///< One for all ranks, or one for each.
  std::string algorithm;
  std::vector<Plan> plans;
  Bounds bounds;
  LinkBytes links;

private:
  std::vector<Plan> makePlans();
};

}  // namespace hetccl::planning
