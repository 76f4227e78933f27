#include <algorithm>

#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {

/// Block k of a rank is for the rank k ahead. In the round of distance 1, 2, 4, ..., all blocks whose k has that bit
/// move that far, packed into one message: a logarithm of messages, for half as many copies of every block.
std::optional<Algorithm> bruckAlltoAll(const Job& job, const Call& call) {
  const int size = job.size();
  const size_t largest = call.matrix.empty() ? call.bytes() : std::ranges::max(call.matrix);
  const size_t messages = 2 * std::bit_width(static_cast<unsigned>(size - 1));
  if (messages * roundUp(size / 2 * largest, cacheLine) > job.staging().scratch) return std::nullopt;

  return Algorithm{"bruck", [=, chunk = chunkLimit(job, 1)](Rank self) {
                     const auto behind = [&](Rank rank, int distance) { return (rank + size - distance) % size; };
                     // Of block k on a rank, when it has come `moved` ranks.
                     const auto bytesOf = [&](int k, Rank holder, int moved) {
                       const Rank source = behind(holder, moved);
                       return call.bytesBetween(source, (source + k) % size, size);
                     };
                     PlanBuilder plan(chunk);
                     std::vector<Operand> blocks(size);
                     for (int k = 0; k < size; ++k) blocks[k] = input(call.sendBlock((self + k) % size).offset);

                     for (int distance = 1; distance < size; distance *= 2) {
                       const Operand packed = plan.scratch(size / 2 * largest);
                       const Operand arrived = plan.scratch(size / 2 * largest);
                       Operand packing = packed;
                       Operand arriving = arrived;
                       plan.phase();
                       for (int k = distance; k < size; k = (k + 1) | distance) {
                         const size_t bytes = bytesOf(k, self, k % distance);
                         if (bytes > 0) plan.copy(blocks[k], packing, bytes);
                         packing.offset += bytes;
                         blocks[k] = arriving;
                         arriving.offset += bytesOf(k, behind(self, distance), k % distance);
                       }
                       plan.phase().send((self + distance) % size, packed, packing.offset - packed.offset);
                       plan.receive(behind(self, distance), arrived, arriving.offset - arrived.offset);
                     }
                     plan.phase();
                     for (int k = 0; k < size; ++k) {
                       const Extent block = call.receiveBlock(behind(self, k));
                       if (block.bytes > 0) plan.copy(blocks[k], output(block.offset), block.bytes);
                     }
                     return std::move(plan).build();
                   }};
}

}  // namespace hetccl
