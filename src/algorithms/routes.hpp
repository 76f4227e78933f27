#pragma once

#include <array>

#include "algorithms/algorithm.hpp"
#include "algorithms/pipeline.hpp"

namespace hetccl {

/// Bytes that go from one rank's input to another's output unchanged, handed on by the ranks between.
struct Route {
  std::array<Rank, 4> ranks;  ///< The source, two relays and the destination. A rank that follows itself counts once.
  size_t inputOffset;
  size_t outputOffset;
  size_t bytes;
};

/// Adds the rank's step, if the route passes it and is not empty. A relay passes each chunk on as it arrives, from slot
/// to slot, with credits on both hops.
void addHop(Route route, Rank self, FlowSteps& steps);

/// For flows that consist of routes. `strict` is Plan::strict.
Algorithm alongRoutes(const Job& job, std::string name, std::shared_ptr<const Flows> flows, bool strict);
/// Each route is a flow of its own.
Algorithm alongRoutes(const Job& job, std::string name, std::vector<Route> routes, bool strict);

}  // namespace hetccl
