#include <csignal>
#include <latch>
#include <thread>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

const Job::Settings quietly = {{"HETCCL_LOG", "off"}};
constexpr std::array trios = {"host host host", "host@a host@b host@c", "host/a opencl host/b@far"};

/// Makes calls until the communicator fails, since a rank whose own result was right may learn of it only later.
std::string failureAfter(const Communicator& comm, const std::function<void()>& first) {
  return errorOf([&] {
    first();
    for (int call = 0; call < 100; ++call) sumOver(comm, 1);
  });
}

/// Rank 1 makes the odd call. Every rank must be told what differed.
void expectMismatch(const checking::Call& usual, const checking::Call& odd, const char* words) {
  SCOPED_TRACE(usual.describe() + " against " + odd.describe());
  for (const char* layout : trios) {
    Job(layout, quietly).onThreads([&](Communicator& comm) {
      const checking::Part part(comm.rank() == 1 ? odd : usual, comm.rank(), comm.size());
      const std::vector<double> input(part.inputCount);
      std::vector<double> output(part.outputCount);
      const std::string message = failureAfter(comm, [&] {
        comm.check(part.issue(input.data(), output.data(), part.call.op, comm.get(), nullptr));
        comm.synchronize();
        EXPECT_TRUE(usual.kind != checking::Kind::allReduce || usual.count == 0 || comm.rank() == 1)
            << "a result that lacks rank 1's part was reported as a success";
      });
      EXPECT_THAT(message, AllOf(HasSubstr("rank 1"), HasSubstr(words)));
    });
  }
}

TEST(Failures, UnequalCountsAreReportedToEveryRank) {
  expectMismatch({.count = 1024}, {.count = 2048}, "count 2048");
  expectMismatch({.count = 1}, {.count = 200'000}, "count 200000");
  expectMismatch({.count = 200'000}, {.count = 0}, "count 0");
  using enum checking::Kind;
  expectMismatch({.kind = gather, .count = 5}, {.kind = gather, .count = 6}, "count 6");
  expectMismatch({.kind = allGatherv, .counts = {1, 2, 3}}, {.kind = allGatherv, .counts = {3, 2, 1}}, "counts");
}

TEST(Failures, UnequalCollectivesTypesOpsAndRootsAreReportedToEveryRank) {
  using enum checking::Kind;
  expectMismatch({.count = 100}, {.kind = allGather, .count = 100}, "allgather");
  expectMismatch({.count = 100}, {.count = 100, .type = hetcclInt32}, "int32");
  expectMismatch({.count = 100}, {.count = 100, .op = hetcclMax}, "max");
  expectMismatch({.kind = broadcast, .count = 9}, {.kind = broadcast, .count = 9, .root = 1}, "root 1");
  expectMismatch({.kind = reduce, .count = 9}, {.kind = reduce, .count = 9, .root = 1}, "root 1");
}

/// No message shows these mistakes: either every rank only sends, or each waits for one that sends nothing.
TEST(Failures, RanksThatEachHaveTheirOwnRootFindOutWithoutAnotherCall) {
  for (const char* layout : {"host host", "host@a host@b", "host opencl", "host host host"}) {
    for (const int shift : {0, 1}) {
      SCOPED_TRACE(layout);
      std::latch failed(Job(layout).size());
      Job(layout, quietly).onThreads([&](Communicator& comm) {
        int value = 0;
        const std::string message = errorOf([&] {
          comm.broadcast(&value, &value, 1, (comm.rank() + shift) % comm.size());
          for (int look = 0; look < 6000; ++look) {
            comm.synchronize();
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
          }
        });
        EXPECT_THAT(message, AllOf(HasSubstr("broadcast #1"), HasSubstr("passed root")));
        failed.arrive_and_wait();
      });
    }
  }
}

TEST(Failures, WhatAMistakenCallLeftBehindNamesThatCall) {
  for (const char* layout : {"host host", "host@a host@b"}) {
    Job(layout, quietly).onThreads([&](Communicator& comm) {
      int value = 0;
      const std::string message = errorOf([&] {
        comm.broadcast(&value, &value, 1, comm.rank());
        comm.barrier();
      });
      EXPECT_THAT(message, AllOf(HasSubstr("broadcast #1"), HasSubstr("root 0"), HasSubstr("root 1")));
    });
  }
}

TEST(Failures, AReceiveOfAnotherSizeThanItsSendFails) {
  for (const char* layout : {"host host", "host@a host@b", "host opencl"}) {
    for (const size_t received : {10, 100'000}) {
      Job(layout, quietly).onThreads([&](Communicator& comm) {
        std::vector<int> values(comm.rank() == 0 ? 777 : received);
        const auto transfer = [&] {
          comm.rank() == 0 ? comm.send(values.data(), values.size(), 1) : comm.recv(values.data(), values.size(), 0);
          comm.synchronize();
        };
        EXPECT_THAT(comm.rank() == 0 ? failureAfter(comm, transfer) : errorOf(transfer), HasSubstr("777"));
      });
    }
  }
}

TEST(Failures, ACallThatAPeerNeverMakesTimesOut) {
  const std::array layouts = {"host host", "host@a host@b", "opencl host"};
  ASSERT_EQ(whyUnavailable("opencl"), "");  // Builds its kernels, which may take longer than the timeout.
  inParallel(layouts.size(), [&](int index) {
    std::latch timedOut(1);
    Job job(layouts[index], quietly);
    job.settingsOf(0)["HETCCL_TIMEOUT"] = "3";  // Creation must fit in it too.
    job.onThreads([&](Communicator& comm) {
      if (comm.rank() == 1) timedOut.wait();
      const std::string message = failureAfter(comm, [] {});
      EXPECT_THAT(message, AllOf(HasSubstr("allreduce"), HasSubstr("rank 1"), HasSubstr("HETCCL_TIMEOUT")));
      if (comm.rank() == 0) timedOut.count_down();
    });
  });
}

TEST(Failures, CreationTimesOutWithoutItsPeer) {
  const Job job(2, {{"HETCCL_TIMEOUT", "0.3"}, {"HETCCL_LOG", "off"}});
  EXPECT_THAT(errorOf([&] { job.join(uniqueId(), 0); }), HasSubstr("HETCCL_TIMEOUT"));
}

TEST(Failures, AnAbortEndsEveryRanksPendingCallsAndTheErrorStays) {
  for (const char* layout : trios) {
    std::latch issued(2);
    Job(layout, quietly).onThreads([&](Communicator& comm) {
      if (comm.rank() == 2) {
        issued.wait();
        comm.abort();
        return;
      }
      const Stream stream(comm);
      std::vector values(100'000, 1);
      for (int call = 0; call < 3; ++call) {
        comm.allReduce(values.data(), values.data(), values.size(), hetcclSum, stream.get());
      }
      issued.count_down();
      const std::string message = errorOf([&] { comm.synchronize(stream.get()); });
      EXPECT_THAT(message, AllOf(HasSubstr("rank 2"), HasSubstr("abort")));
      hetcclResult_t error = hetcclSuccess;
      EXPECT_EQ(hetcclCommGetAsyncError(comm.get(), &error), hetcclSuccess);
      EXPECT_EQ(error, hetcclRemoteError);
      EXPECT_EQ(errorOf([&] { comm.barrier(); }), message);
    });
  }
}

TEST(Failures, AnAbortReleasesTheRanksOwnStream) {
  for (const char* layout : {"host host", "opencl host@far"}) {
    Job(layout, quietly).onThreads([](Communicator& comm) {
      const Stream stream(comm);
      Communicator doomed = comm.split(0, 0);
      int value = 0;
      if (comm.rank() == 0) {
        doomed.allReduce(&value, &value, 1, hetcclSum, stream.get());
        doomed.abort();
        comm.synchronize(stream.get());
      }
      EXPECT_EQ(sumOver(comm, 1), 2);
    });
  }
}

TEST(Failures, AnAbortFromAnotherThreadEndsABlockingCall) {
  const Job job(2, quietly);
  job.onThreads([](Communicator& comm) {
    hetcclComm_t doomed = nullptr;
    comm.check(hetcclCommSplit(comm.get(), 0, 0, &doomed, nullptr));
    int value = 0;
    if (comm.rank() == 0) {
      // Rank 1's answer shows that the group below has begun, so that the communicator is in use when it is freed.
      std::latch grouped(1);  // TSan cannot see the order that the answer gives.
      const std::jthread aborter([&] {
        grouped.wait();
        comm.barrier();
        EXPECT_EQ(hetcclCommAbort(doomed), hetcclSuccess);
      });
      hetcclGroupStart();
      hetcclSend(&value, 1, hetcclInt32, 1, doomed, nullptr);
      hetcclRecv(&value, 1, hetcclInt32, 1, doomed, nullptr);
      grouped.count_down();
      EXPECT_NE(hetcclGroupEnd(), hetcclSuccess);
      EXPECT_THAT(hetcclGetLastError(nullptr), HasSubstr("abort"));
    } else {
      check(hetcclRecv(&value, 1, hetcclInt32, 0, doomed, nullptr), doomed);
      comm.barrier();
      EXPECT_NE(hetcclRecv(&value, 1, hetcclInt32, 0, doomed, nullptr), hetcclSuccess);
      hetcclCommDestroy(doomed);
    }
  });
}

TEST(Failures, AnExceptionThatLeavesAHeldStreamEndsTheRankPromptly) {
  for (const char* layout : {"host host", "opencl host"}) {
    std::latch issued(1);
    Job(layout, quietly).onThreads([&](Communicator& comm) {
      if (comm.rank() == 1) {
        issued.wait();
        comm.revoke();
        return;
      }
      const auto leaveByException = [&] {
        const Stream stream(comm);
        const Buffer<int> buffer(comm, 100'000);
        comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclSum, stream.get());
        issued.count_down();
        while (!comm.idle(stream.get())) std::this_thread::yield();
      };
      EXPECT_THAT(errorOf(leaveByException), HasSubstr("rank 1"));
    });
  }
}

TEST(Failures, ACallThatWaitsForARankThatHasLeftFails) {
  for (const char* layout : trios) {
    Job(layout, quietly).onThreads([](Communicator& comm) {
      if (comm.rank() == 2) return;
      EXPECT_THAT(errorOf([&] { sumOver(comm, 1); }), AllOf(HasSubstr("rank 2"), testing::Not(HasSubstr("TIMEOUT"))));
    });
  }
}

void surviveKilling(const char* layout, Rank victim) {
  const auto ranks = Job(layout, quietly).tryOnProcesses([victim](Communicator& comm) {
    std::vector<int> values(100'000);
    const std::string message = errorOf([&] {
      for (int call = 0;; ++call) {
        if (call == 5 && comm.rank() == victim) raise(SIGKILL);
        std::fill(values.begin(), values.end(), call);
        comm.allReduce(values.data(), values.data(), values.size());
        comm.synchronize();
        ASSERT_TRUE(values == std::vector(values.size(), call * comm.size()));
      }
    });
    EXPECT_THAT(message, HasSubstr("rank " + std::to_string(victim)));
    exerciseLightly(comm.shrink({victim}, HETCCL_SHRINK_ABORT));
  });
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
    EXPECT_EQ(ranks[rank].status, rank == victim ? 128 + SIGKILL : 0) << ranks[rank].out << ranks[rank].err;
  }
}

TEST(Failures, SurvivorsNameAKilledRankAndGoOnWithoutIt) {
  surviveKilling("host host host", 1);
  surviveKilling("host@a host@b host@c host@d", 0);
  surviveKilling("opencl host host@far", 2);
}

}  // namespace
}  // namespace hetccl::test
