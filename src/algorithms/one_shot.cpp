#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {

/// Every rank sends its input to all others, and each adds everything in rank order: one hop, but a whole vector for
/// each pair. It gives all ranks the same bits only if they reduce with the same code.
Algorithm oneShotAllReduce(const Job& job, const Call& call) {
  const size_t bytes = call.bytes();
  const size_t chunk = std::min(roundUp(bytes, cacheLine), chunkLimit(job, job.size() - 1));
  return {"one-shot", [size = job.size(), bytes, chunk](Rank self) {
            Step spread{.inputs = {input()}, .bytes = bytes};
            Step add{.outputs = {output()}, .bytes = bytes, .delay = bytes > chunk ? 1U : 0U, .finishes = true};
            for (Rank rank = 0; rank < size; ++rank) {
              if (rank != self) spread.outputs.push_back(peer(rank));
              add.inputs.push_back(rank == self ? input() : peer(rank));
            }
            PlanBuilder plan(chunk);
            plan.add(std::move(spread)).add(std::move(add));
            plan->rereadsInput = true;
            return std::move(plan).build();
          }};
}

}  // namespace hetccl
