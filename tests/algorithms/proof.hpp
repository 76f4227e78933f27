#pragma once

#include <gtest/gtest.h>

#include "algorithms/algorithm.hpp"
#include "plan/verifier.hpp"
#include "topology/file.hpp"

namespace hetccl {

/// All ranks' plans for one call, verified.
struct Proof {
  Proof(const Job& job, std::vector<Call> given, bool inPlace = false) : calls(std::move(given)) {
    std::optional<Algorithm> algorithm;
    for (Rank rank = 0; rank < job.size(); ++rank) {
      if (rank < std::ssize(calls)) algorithm = chooseAlgorithm(job, calls[rank]);
      plans.push_back(algorithm->planFor(rank));
    }
    name = algorithm->name;
    try {
      bounds = verify(job, calls, plans, inPlace);
    } catch (const Error& fault) {
      ADD_FAILURE() << calls[0].signature.name() << " of count " << calls[0].signature.count() << " by " << name << ": "
                    << fault.what();
    }
  }

  Proof(const Job& job, Collective collective, size_t count) : Proof(job, {Call{{collective, count, hetcclFloat32}}}) {}

  /// The bytes that are sent between the ranks that `counts` accepts.
  size_t bytes(const std::function<bool(Rank from, Rank to)>& counts) const {
    size_t total = 0;
    for (Rank from = 0; from < std::ssize(plans); ++from) {
      for (const Loop& loop : plans[from].loops) {
        for (const Step& step : loop.steps) {
          for (const Operand& to : step.outputs) total += !to.local() && counts(from, to.peer) ? step.bytes : 0;
        }
      }
    }
    return total;
  }

  std::vector<Call> calls;
  std::vector<Plan> plans;
  std::string name;
  Bounds bounds;
};

inline constexpr NativeSupport everyNativeCall{~0U, ~0U, ~0U};

/// From a shorthand. Clusters of devices have their vendor's library if `settings.native` is set.
inline Job jobOf(std::string_view layout, const Settings& settings = {}) {
  Topology topology = parseShorthand(layout);
  for (Cluster& cluster : topology.clusters)
    cluster.native = cluster.vendor == "host" ? NativeSupport{} : everyNativeCall;
  return {topology, settings};
}

}  // namespace hetccl
