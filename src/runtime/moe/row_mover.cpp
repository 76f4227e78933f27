#include "runtime/moe/row_mover.hpp"

namespace hetccl {
namespace {

size_t firstEntry(const hetcclFan& fan, size_t row) {
  return (fan.lines != nullptr ? fan.lines[row] : row) * fan.width;
}

std::byte* rowAt(void* rows, size_t row, size_t rowBytes) { return static_cast<std::byte*>(rows) + row * rowBytes; }

}  // namespace

void RowMover::run(const hetcclFan& fan, hetcclStream_t stream) const {
  if (fan.count == 0 || fan.rowBytes == 0) return;
  if (hasKernels()) return device_.fan(fan, stream);
  if (device_.info().hostMemory == 0) return fan.sums != 0 ? sumByCopies(fan, stream) : spreadByCopies(fan, stream);
  communicator_.synchronize(stream);
  fanOnHost(fan);
}

void RowMover::spreadByCopies(const hetcclFan& fan, hetcclStream_t stream) const {
  for (size_t row = 0; row < fan.count; ++row) {
    for (const int32_t tied : std::span(fan.table + firstEntry(fan, row), fan.width)) {
      if (tied < 0) continue;
      device_.copy(rowAt(fan.scattered, tied, fan.rowBytes), rowAt(fan.rows, row, fan.rowBytes), fan.rowBytes, stream);
    }
  }
}

void RowMover::sumByCopies(const hetcclFan& fan, hetcclStream_t stream) const {
  std::vector<int32_t> table;
  std::vector<float> weights;
  std::vector<int32_t> fetched;
  for (size_t row = 0; row < fan.count; ++row) {
    const size_t first = firstEntry(fan, row);
    for (size_t entry = first; entry < first + fan.width; ++entry) {
      table.push_back(fan.table[entry] < 0 ? -1 : static_cast<int32_t>(fetched.size()));
      weights.push_back(fan.weights != nullptr ? fan.weights[entry] : 1);
      if (fan.table[entry] >= 0) fetched.push_back(fan.table[entry]);
    }
  }
  std::vector<std::byte> memory((fan.count + fetched.size()) * fan.rowBytes);
  std::byte* terms = rowAt(memory.data(), fan.count, fan.rowBytes);
  communicator_.synchronize(stream);  // So that no copy into `memory` is left behind a failed operation.
  for (size_t i = 0; i < fetched.size(); ++i)
    device_.copy(rowAt(terms, i, fan.rowBytes), rowAt(fan.scattered, fetched[i], fan.rowBytes), fan.rowBytes, stream);
  device_.drain(stream);
  fanOnHost(
      {memory.data(), terms, fan.count, fan.rowBytes, table.data(), nullptr, weights.data(), fan.width, 1, fan.type});
  device_.copy(fan.rows, memory.data(), fan.count * fan.rowBytes, stream);
  device_.drain(stream);
}

}  // namespace hetccl
