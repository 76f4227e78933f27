#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hetccl::bench {

/// The experts that every rank's tokens choose.
struct Routing {
  int topK = 0;
  std::vector<std::vector<int32_t>> choices;  ///< By rank: [token][topK], with -1 for none.

  size_t tokens(int rank) const { return choices[rank].size() / topK; }
};

inline constexpr int mostBenchChoices = 128;

/// Each token chooses different experts. Skewed, the n-th most popular expert is n times less likely than the first.
Routing drawRouting(int ranks, size_t tokens, int experts, int topK, bool skewed);

/// From {"version": 1, "ranks": [[[expert, ...] for each token] for each rank]}.
Routing readRouting(const std::string& path, int experts);

}  // namespace hetccl::bench
