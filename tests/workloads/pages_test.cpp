#include <hetccl/kv.h>

#include <csignal>
#include <numeric>

#include "workloads/support.hpp"

namespace hetccl::test {
namespace {

/// Some blocks of a cache, and a slice of each of their rows.
struct Cache {
  Cache(Random& random, size_t blockCount, size_t rows, size_t rowBytes) : blocks(blockCount + 3) {
    std::iota(blocks.begin(), blocks.end(), 0);
    std::ranges::shuffle(blocks, random);
    skipped = random() % 2 * (random() % 40);
    const size_t rowStride = rowBytes + skipped;
    pages = {nullptr, blocks.data(), blockCount, rows * rowStride + random() % 2 * 64, rows, rowStride, rowBytes};
    bytes.resize(blocks.size() * pages.blockStride);
    for (uint8_t& byte : bytes) byte = random();
  }

  uint8_t& at(size_t index) {
    const size_t row = index / pages.rowBytes;
    return bytes[skipped + blocks[row / pages.rows] * pages.blockStride + row % pages.rows * pages.rowStride +
                 index % pages.rowBytes];
  }

  std::vector<int64_t> blocks;
  size_t skipped;
  hetcclPages_t pages{};
  std::vector<uint8_t> bytes;
};

/// The two ranks swap pages in one group. Each end cuts the message into blocks and rows in its own way.
void swapPages(Communicator& comm) {
  Arena arena(comm, 8 << 20);
  Random random(7);
  for (int trial = 0; trial < 8; ++trial) {
    const size_t blocks = trial == 0 ? 0 : 1 + random() % 70;
    const size_t rows = 1 + random() % 4;
    const size_t rowBytes = trial % 2 == 0 ? 2048 : 1 + random() % 1500;
    std::array sent{Cache(random, blocks, rows, rowBytes), Cache(random, blocks, rows, rowBytes)};
    Cache received(random, blocks * rows, 1, rowBytes);
    if (trial % 3 == 0) received = Cache(random, rows, blocks, rowBytes);
    Cache& own = sent[comm.rank()];
    arena.reset();
    const Array from(comm, arena, own.bytes, trial == 5);
    const Array to(comm, arena, received.bytes, trial == 6);
    own.pages.base = from.data() + own.skipped;
    received.pages.base = to.data() + received.skipped;
    {
      const Group group;
      comm.check(hetcclSendPages(&own.pages, 1 - comm.rank(), comm.get(), nullptr));
      comm.check(hetcclRecvPages(&received.pages, 1 - comm.rank(), comm.get(), nullptr));
    }
    for (size_t i = 0; i < blocks * rows * rowBytes; ++i) received.at(i) = sent[1 - comm.rank()].at(i);
    ASSERT_TRUE(to.read() == received.bytes) << "trial " << trial;
  }
}

TEST(Pages, ArriveInTheReceiversBlocksAndNothingElseChanges) {
  for (const char* layout :
       {"host host", "host@a host@b", "host opencl", "mock:0 mock:6", "mock:1@a mock:3@b", "mock:4 host"}) {
    SCOPED_TRACE(layout);
    mixedJob(layout).onThreads(swapPages);
  }
}

TEST_F(CudaWorkloads, PagesArriveWithEveryKindOfGate) {
  for (const char* gates : {"flags", "callback", "kernel"})
    Job("cuda/a cuda/b", {{"HETCCL_GATES", gates}}).onProcesses(swapPages);
  Job("cuda@a host@b").onProcesses(swapPages);
}

TEST(Pages, ThatMakeNoSenseAreRefused) {
  mixedJob("host host").onThreads([](Communicator& comm) {
    std::array<char, 64> memory{};
    const auto refusal = [&](std::vector<int64_t> blocks, size_t stride, size_t rowBytes, int peer) {
      const hetcclPages_t pages{memory.data(), blocks.data(), blocks.size(), stride, 1, 0, rowBytes};
      return errorOf([&] { comm.check(hetcclRecvPages(&pages, peer, comm.get(), nullptr)); });
    };
    const int other = 1 - comm.rank();
    EXPECT_THAT(refusal({1, 2, 1}, 8, 8, other), HasSubstr("block 1 twice"));
    EXPECT_THAT(refusal({1, -2}, 8, 8, other), HasSubstr("-2"));
    EXPECT_THAT(refusal({1, 2}, 4, 8, other), HasSubstr("overlap"));
    EXPECT_THAT(refusal({1, 2}, 8, SIZE_MAX, other), HasSubstr("more than"));
    EXPECT_THAT(refusal({1}, 8, 8, comm.rank()), HasSubstr("itself"));
    EXPECT_EQ(sumOver(comm, 1), 2);
  });
}

TEST(Pages, OfAnotherSizeThanTheirSendFail) {
  mixedJob("host host").onThreads([](Communicator& comm) {
    std::array<char, 64> memory{};
    const std::array<int64_t, 2> blocks{0, 1};
    const hetcclPages_t pages{memory.data(), blocks.data(), 1U + comm.rank(), 8, 1, 0, 8};
    const auto transfer = [&] {
      comm.check((comm.rank() == 0 ? hetcclSendPages : hetcclRecvPages)(&pages, 1 - comm.rank(), comm.get(), nullptr));
      comm.barrier();
    };
    EXPECT_THAT(errorOf(transfer), HasSubstr("count 16"));
  });
}

TEST(Pages, AWorkersDeathFailsOnlyItsOwnPair) {
  const auto ended = mixedJob("host host host").tryOnProcesses([](Communicator& all) {
    std::array ids{uniqueId(), uniqueId()};
    all.check(hetcclBroadcast(ids.data(), ids.data(), sizeof ids, hetcclChar, 0, all.get(), nullptr));
    const Config settings{{"HETCCL_DEVICE", "host"}, {"HETCCL_LOG", "off"}};
    std::vector<int> values(1 << 20, all.rank());
    const int64_t block = 0;
    const hetcclPages_t pages{values.data(), &block, 1, 0, 1, 0, values.size() * sizeof(int)};
    if (all.rank() > 0) {
      const Communicator pair(ids[all.rank() - 1], 1, 2, settings);
      pair.barrier();
      if (all.rank() == 1) {
        pair.recv(values.data(), 1, 0);
        std::raise(SIGKILL);
      }
      return pair.check(hetcclSendPages(&pages, 0, pair.get(), nullptr));
    }
    const Communicator doomed(ids[0], 0, 2, settings);
    doomed.barrier();
    const Communicator healthy(ids[1], 0, 2, settings);
    healthy.barrier();
    doomed.send(values.data(), 1, 1);
    EXPECT_NE(hetcclRecvPages(&pages, 1, doomed.get(), nullptr), hetcclSuccess);
    healthy.check(hetcclRecvPages(&pages, 1, healthy.get(), nullptr));
    EXPECT_THAT(values, Each(2));
  });
  if (ended.empty()) return;
  EXPECT_EQ(ended[0].status, 0) << ended[0].err;
  EXPECT_EQ(ended[2].status, 0) << ended[2].err;
}

}  // namespace
}  // namespace hetccl::test
