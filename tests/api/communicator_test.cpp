#include <filesystem>
#include <thread>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

TEST(Communicators, KnowTheirRankSizeAndDevice) {
  const Job job("host opencl");
  const hetcclUniqueId id = uniqueId();
  inParallel(2, [&](Rank rank) {
    const Communicator comm = job.join(id, rank);
    EXPECT_EQ(comm.rank(), rank);
    EXPECT_EQ(comm.size(), 2);
    EXPECT_EQ(comm.device(), rank ? "opencl:0" : "host");
    hetcclResult_t error = hetcclInternalError;
    comm.check(hetcclCommGetAsyncError(comm.get(), &error));
    EXPECT_EQ(error, hetcclSuccess);
  });
}

TEST(Communicators, SplitByColorAndOrderByKey) {
  Job("host host@far opencl host host@far host/b").onThreads([](Communicator& comm) {
    const Rank rank = comm.rank();
    const Communicator part = comm.split(rank == 5 ? HETCCL_SPLIT_NOCOLOR : rank % 2, rank % 2 ? 0 : -rank);
    EXPECT_EQ(sumOver(comm, 1), 6);
    ASSERT_EQ(static_cast<bool>(part), rank != 5);
    if (!part) return;
    std::vector<int> members(part.size());
    part.allGather(&rank, members.data(), 1);
    part.synchronize();
    EXPECT_EQ(members, (rank % 2 ? std::vector{1, 3} : std::vector{4, 2, 0}));
    EXPECT_EQ(part.device(), comm.device());
    exerciseLightly(part);
  });
}

TEST(Communicators, ASplitOutlivesItsParentAndSplitsAgain) {
  Job(4).onThreads([](Communicator& comm) {
    comm = comm.split(0, -comm.rank(), {{"HETCCL_TRANSPORT", "tcp"}});
    EXPECT_EQ(sumOver(comm, 1), 4);
    comm = comm.split(comm.rank() / 2, 0);
    EXPECT_EQ(sumOver(comm, 1), 2);
  });
}

TEST(Communicators, ShrinkWithoutTheRanksThatLeave) {
  Job("host host opencl host@far host").onThreads([](Communicator& comm) {
    EXPECT_EQ(sumOver(comm, 1), 5);
    if (comm.rank() == 0 || comm.rank() == 4) return;
    const Communicator rest = comm.shrink({4, 0});
    EXPECT_EQ(rest.rank(), comm.rank() - 1);
    EXPECT_EQ(rest.size(), 3);
    exerciseLightly(rest);
  });
}

TEST(Communicators, DestroyingOneFinishesItsPendingCalls) {
  for (const char* layout : {"host host", "host@a host@b"}) {
    Job(layout).onThreads([](Communicator& comm) {
      const Stream stream(comm);
      std::vector values(100'000, 1);
      comm.split(0, 0).allReduce(values.data(), values.data(), values.size(), hetcclSum, stream.get());
      EXPECT_TRUE(values == std::vector(values.size(), 2));
    });
  }
}

TEST(Communicators, WhatARankSentArrivesAfterItHasLeft) {
  for (const char* layout : {"host host", "host@a host@b"}) {
    Job(layout).onThreads([](Communicator& comm) {
      if (comm.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      int value = 7 - comm.rank();
      comm.broadcast(&value, &value, 1, 0);
      EXPECT_EQ(value, 7);
    });
  }
}

TEST(Communicators, RegisteredBuffersGiveTheSameResults) {
  Job("host opencl@far").onThreads([](Communicator& comm) {
    std::vector values(100'000, comm.rank() + 1);
    const Buffer<int> buffer(comm, values.size());
    void* handle = nullptr;
    comm.check(hetcclCommRegister(comm.get(), buffer.data(), buffer.size() * sizeof(int), &handle));
    comm.copy(values.data(), buffer.data(), values.size());
    comm.allReduce(buffer.data(), buffer.data(), buffer.size());
    comm.copy(buffer.data(), values.data(), values.size());
    comm.synchronize();
    comm.check(hetcclCommDeregister(comm.get(), handle));
    EXPECT_TRUE(values == std::vector(values.size(), 3));
  });
}

TEST(Communicators, LeaveNoDescriptorOrThreadBehind) {
  const auto held = [] {
    const auto entries = [](const char* path) { return std::distance(std::filesystem::directory_iterator(path), {}); };
    return entries("/proc/self/fd") + entries("/proc/self/task");
  };
  const auto useOne = [] { Job("host host host@far").onThreads(exerciseLightly); };
  useOne();
  const auto before = held();
  for (int round = 0; round < 5; ++round) useOne();
  // A meeting point ends by itself, a moment after its ranks have met.
  for (int wait = 0; wait < 1000 && held() > before; ++wait) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_LE(held(), before);
}

}  // namespace
}  // namespace hetccl::test
