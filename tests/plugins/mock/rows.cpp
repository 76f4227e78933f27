#include "plugins/mock/rows.hpp"

#include <atomic>

#include "gpu/tables.hpp"

namespace hetccl::mock {
namespace {

struct LoneThread {
  unsigned index() const { return 0; }
  unsigned count() const { return 1; }
  unsigned thread() const { return 0; }
  unsigned threads() const { return 1; }
  void sync() const {}
  /// The stream's later flags publish it.
  void write(uint32_t* word, uint32_t value) const { std::atomic_ref(*word).store(value, std::memory_order_relaxed); }
};

template <class T>
void translate(T*& address, size_t bytes, Pins& pins) {
  if (address) address = static_cast<T*>(pins.reach(address, bytes, "an operand of a row kernel"));
}

std::function<void()> bound(const gpu::TableWork& work) {
  return [work] {
    gpu::TableState state;
    gpu::runTables(LoneThread{}, work, state);
  };
}

}  // namespace

std::function<void()> rowKernel(const hetcclCommand& command, Pins& pins) {
  const hetcclWork& given = command.work;
  const hetcclRows& rows = command.rows;
  gpu::Work work{.bytes = given.count, .type = gpu::Work::copyRows, .inputCount = given.inputCount, .rows = rows};
  const auto place = [&](const void* first, size_t stride) {
    return static_cast<uint8_t*>(pins.reach(first, (rows.count - 1) * stride + given.count, "a row"));
  };
  for (int i = 0; i < given.inputCount; ++i) {
    work.operands[i] = place(given.inputs[i], rows.inputStride);
    work.operands[given.inputCount + i] = place(given.outputs[i], rows.outputStride);
  }
  return [work] { gpu::copyRowPacks(work, 0, 1); };
}

std::function<void()> rowKernel(hetcclFan fan, Pins& pins) {
  translate(fan.rows, fan.count * fan.rowBytes, pins);
  translate(fan.scattered, 0, pins);
  translate(fan.table, 0, pins);
  translate(fan.lines, fan.count * sizeof(int32_t), pins);
  translate(fan.weights, 0, pins);
  return bound(gpu::tableWork(fan));
}

std::function<void()> rowKernel(hetcclSort sort, Pins& pins) {
  translate(sort.keys, sort.entries * sizeof(int32_t), pins);
  translate(sort.places, sort.entries * sizeof(int32_t), pins);
  translate(sort.counts, sort.buckets * sizeof(int32_t), pins);
  translate(sort.fault, sizeof(uint32_t), pins);
  return bound(gpu::tableWork(sort));
}

}  // namespace hetccl::mock
