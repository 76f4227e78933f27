#include "bench/moe_problem.hpp"

#include <algorithm>
#include <bit>

namespace hetccl::bench {

MoeProblem::MoeProblem(const MoeOptions& options, const Routing& routing, int rank) : routing_(routing), rank_(rank) {
  const int ranks = static_cast<int>(routing.choices.size());
  const int first = options.experts * rank / ranks;
  experts = options.experts * (rank + 1) / ranks - first;
  std::vector<std::vector<Origin>> byExpert(experts);
  for (int source = 0; source < ranks; ++source) {
    for (size_t entry = 0; entry < routing.choices[source].size(); ++entry) {
      const int local = routing.choices[source][entry] - first;
      if (local >= 0 && local < experts) byExpert[local].push_back({source, entry / routing.topK});
    }
  }
  for (std::vector<Origin>& origins : byExpert) {
    origins.resize(std::max(origins.size(), options.capacity), {-1, 0});
    origins_.insert(origins_.end(), origins.begin(), origins.end());
  }
  for (size_t entry = 0; entry < routing.choices[rank].size(); ++entry) weights.push_back(entry % 3 == 0 ? 2 : 1);
}

Halves MoeProblem::tokens(size_t width, bool combined) const {
  Halves values;
  for (size_t token = 0; token < routing_.tokens(rank_); ++token) {
    float sum = 0;
    for (size_t entry = token * routing_.topK; entry < (token + 1) * routing_.topK; ++entry)
      sum += routing_.choices[rank_][entry] >= 0 ? weights[entry] : 0;
    append(values, {rank_, token}, width, combined ? sum : 1);
  }
  return values;
}

Halves MoeProblem::rows(size_t width) const {
  Halves values;
  for (const Origin& origin : origins_) append(values, origin, width, origin.rank >= 0 ? 1 : 0);
  return values;
}

void MoeProblem::append(Halves& values, const Origin& origin, size_t width, float factor) const {
  uint64_t state = origin.token << 16 ^ origin.rank;
  for (size_t i = 0; i < width; ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const auto value = static_cast<float>(static_cast<uint32_t>(state >> 32) % (mostBenchChoices / routing_.topK + 1));
    values.push_back(std::bit_cast<uint32_t>(value * factor) >> 16);
  }
}

}  // namespace hetccl::bench
