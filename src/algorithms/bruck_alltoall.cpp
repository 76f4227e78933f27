// Block k of a rank is for the rank k ahead. In the round of distance 1, 2, 4, ..., all blocks whose k has that bit
// move that far, packed into one message: a logarithm of messages, for half as many copies of every block.

#include <algorithm>
#include <utility>

#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {
namespace {

/// The numbers below `size`, sorted by their lowest bit, then by the next, and so on. Blocks that have made the same
/// moves then lie side by side in a message, and one copy packs them into the next.
std::vector<int> byLowBits(int size) {
  std::vector<int> order{0};
  for (int bit = static_cast<int>(std::bit_floor(static_cast<unsigned>(size))); bit > 0; bit /= 2) {
    for (size_t i = 0, known = order.size(); i < known; ++i) {
      if (order[i] + bit < size) order.push_back(order[i] + bit);
    }
  }
  return order;
}

/// Copies pieces end to end, with one step for each run of pieces that already lie so.
class Packer {
public:
  Packer(PlanBuilder& plan, Operand message) : plan_(plan), end_(message) {}

  void append(Operand piece, size_t bytes) {
    if (piece.place != run_.place || piece.offset != run_.offset + runBytes_) {
      flush();
      run_ = piece;
    }
    runBytes_ += bytes;
  }

  /// Returns where the message ends.
  size_t flush() {
    if (runBytes_ > 0) plan_.copy(run_, end_, runBytes_);
    return end_.offset += std::exchange(runBytes_, 0);
  }

private:
  PlanBuilder& plan_;
  Operand end_;
  Operand run_;
  size_t runBytes_ = 0;
};

Plan bruckPlan(const Call& call, int size, Rank self, size_t messageBytes, size_t chunk) {
  const auto ahead = [&](Rank rank, int distance) { return (rank + distance) % size; };
  const auto behind = [&](Rank rank, int distance) { return ahead(rank, size - distance); };
  PlanBuilder plan(chunk);
  std::vector<Operand> blocks(size);
  for (int k = 0; k < size; ++k) blocks[k] = input(call.sendBlock(ahead(self, k)).offset);

  const std::vector<int> order = byLowBits(size);
  for (int distance = 1; distance < size; distance *= 2) {
    const auto bytesOf = [&](int k, Rank holder) {
      const Rank source = behind(holder, k % distance);
      return call.bytesBetween(source, ahead(source, k), size);
    };
    const Rank from = behind(self, distance);
    const Operand packed = plan.scratch(messageBytes);
    const Operand arrived = plan.scratch(messageBytes);
    Packer packer(plan.phase(), packed);
    Operand arriving = arrived;
    for (const int k : order) {
      if ((k & distance) == 0) continue;
      packer.append(std::exchange(blocks[k], arriving), bytesOf(k, self));
      arriving.offset += bytesOf(k, from);
    }
    const size_t packedBytes = packer.flush() - packed.offset;
    plan.phase()
        .send(ahead(self, distance), packed, packedBytes)
        .receive(from, arrived, arriving.offset - arrived.offset);
  }

  plan.phase();
  for (int k = 0; k < size; ++k) {
    const Extent block = call.receiveBlock(behind(self, k));
    if (block.bytes > 0) plan.copy(blocks[k], output(block.offset), block.bytes);
  }
  return std::move(plan).build();
}

}  // namespace

std::optional<Algorithm> bruckAlltoAll(const Job& job, const Call& call) {
  const int size = job.size();
  const size_t largest = call.matrix.empty() ? call.bytes() : std::ranges::max(call.matrix);
  const size_t messageBytes = roundUp(size / 2 * largest, cacheLine);
  const size_t messages = 2 * std::bit_width(static_cast<unsigned>(size - 1));
  if (messages * messageBytes > job.staging().scratch) return std::nullopt;
  return Algorithm{
      "bruck", [=, chunk = chunkLimit(job, 1)](Rank self) { return bruckPlan(call, size, self, messageBytes, chunk); }};
}

}  // namespace hetccl
