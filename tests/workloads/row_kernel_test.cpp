// The GPU plugins' table kernel, with a host thread for each of a block's.
#include <barrier>

#include "device/host_reduce.hpp"
#include "gpu/tables.hpp"
#include "workloads/support.hpp"

namespace hetccl::test {
namespace {

constexpr unsigned gridBlocks = 2;
constexpr unsigned threadsInBlock = 5;

struct ThreadedBlock {
  unsigned index() const { return block; }
  static unsigned count() { return gridBlocks; }
  unsigned thread() const { return seat; }
  static unsigned threads() { return threadsInBlock; }
  void sync() const { barrier->arrive_and_wait(); }
  static void write(uint32_t* word, uint32_t value) { std::atomic_ref(*word).store(value); }

  unsigned block;
  unsigned seat;
  std::barrier<>* barrier;
};

void runGrid(const gpu::TableWork& work) {
  for (unsigned block = 0; block < gridBlocks; ++block) {
    std::barrier<> barrier(threadsInBlock);
    gpu::TableState shared{};
    inParallel(threadsInBlock, [&](unsigned seat) {
      gpu::runTables(ThreadedBlock{block, seat, &barrier}, work, shared);
    });
  }
}

TEST(RowKernels, ASortKeepsTheOrderAcrossThreads) {
  Random random(1);
  for (const int entries : {1, 4, 23, 200}) {
    constexpr int capacity = 15;
    std::vector<int32_t> keys(entries);
    std::vector<int32_t> expected;
    std::vector<int32_t> chosen(3);
    for (int32_t& key : keys) {
      key = static_cast<int>(random() % 7) - 1;
      const bool fits = key >= 2 && key < 5 && chosen[key - 2] < capacity;
      expected.push_back(fits ? (key - 2) * capacity + chosen[key - 2]++ : -1);
    }
    std::vector<int32_t> places(entries, 99);
    std::vector<int32_t> counts(3, 99);
    uint32_t fault = 0;
    runGrid(gpu::tableWork(hetcclSort{keys.data(), places.data(), counts.data(), &fault, entries, 6, 2, 3, capacity}));
    EXPECT_EQ(places, expected);
    EXPECT_EQ(counts, chosen);
    EXPECT_EQ(fault, entries == 200 ? 1 : 0);
  }
}

TEST(RowKernels, SumsHaveTheSameBitsOnTheGpuAndWithEveryInstructionSet) {
  Random random(2);
  const std::vector<int32_t> table{2, -1, 0, -1, -1, -1, 3, 1, 1};
  const std::vector<float> weights{0.3F, 1, -1.7F, 1, 1, 1, 0.01F, 2.5F, 0.9F};
  for (const hetcclDataType_t type : {hetcclFloat16, hetcclBfloat16, hetcclFloat32}) {
    for (const size_t halves : {2, 38, 128}) {
      std::vector<uint16_t> scattered(4 * halves);
      for (uint16_t& half : scattered) half = random() & 0xbfff;  // Finite in every type.
      std::vector<uint16_t> onGpu(3 * halves, 1);
      hetcclFan fan{onGpu.data(), scattered.data(), 3, 2 * halves, table.data(), nullptr, weights.data(), 3, 1, type};
      runGrid(gpu::tableWork(fan));
      for (const HostKernels* kernels : supportedHostKernels()) {
        std::vector<uint16_t> onHost(onGpu.size(), 2);
        fan.rows = onHost.data();
        kernels->sumRows(fan);
        EXPECT_EQ(onHost, onGpu) << kernels->name << ", type " << type;
      }
    }
  }
}

}  // namespace
}  // namespace hetccl::test
