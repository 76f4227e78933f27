#pragma once

#include "algorithms/pipeline.hpp"

namespace hetccl {

/// Bytes that go from one rank's input to another's output unchanged, handed on by the ranks between.
struct Route {
  std::vector<Rank> ranks;  ///< From the source to the destination. A rank that follows itself counts once.
  size_t inputOffset;
  size_t outputOffset;
  size_t bytes;
};

/// A relay passes each chunk on as it arrives, from slot to slot, with credits on both hops. Empty routes are left out.
/// `strict` is Plan::strict.
Algorithm alongRoutes(const Job& job, std::string name, std::vector<Route> routes, bool strict);

}  // namespace hetccl
