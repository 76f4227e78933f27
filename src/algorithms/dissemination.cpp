#include <numeric>

#include "algorithms/catalogue.hpp"

namespace hetccl {

/// In each round a rank signals the one a distance ahead and awaits the one as far behind; the distance doubles.
void disseminate(PlanBuilder& plan, std::span<const Rank> ranks, size_t self) {
  const size_t size = ranks.size();
  for (size_t distance = 1; distance < size; distance *= 2) {
    plan.signal(ranks[(self + distance) % size]).await(ranks[(self + size - distance) % size]);
  }
}

Algorithm disseminationBarrier(const Job& job) {
  std::vector<Rank> ranks(job.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  return {"dissemination", [ranks](Rank self) {
            PlanBuilder plan;
            plan.fence();
            disseminate(plan, ranks, self);
            return std::move(plan).build();
          }};
}

}  // namespace hetccl
