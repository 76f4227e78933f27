// A blocking call that is like a recent one takes a shorter way through the library.

#include <numeric>
#include <thread>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

const Job::Settings wholeBudget = {{"HETCCL_BUFFER_SIZE", "64M"}};

TEST(Repetitions, TheSameFewCallsStayRightInAnyOrderOnAnyBuffers) {
  for (const char* layout : {"host host", "host host host", "host opencl", "host host host@far"}) {
    SCOPED_TRACE(layout);
    Job(layout, wholeBudget).onThreads([](Communicator& comm) {
      Exerciser exerciser(comm);
      Random agreed(1);
      std::vector<checking::Call> few;
      for (size_t kind = 0; kind < checking::kinds.size(); ++kind) {
        for (const size_t bytes : {24, 3'000}) {
          few.push_back(exerciser.randomCall(static_cast<checking::Kind>(kind), hetcclFloat32, bytes));
        }
      }
      for (int batch = 0; batch < 150; ++batch) {
        const std::array calls{few[agreed() % few.size()], few[agreed() % few.size()]};
        exerciser.run(calls, agreed() % 4 == 0);
      }
    });
  }
}

TEST(Repetitions, AnAlltoAllvMayHaveOtherCountsEachTime) {
  for (const char* layout : {"host host", "host host host@far", "host opencl"}) {
    for (const char* schedule : {"auto", "block:2"}) {
      Job(layout, {{"HETCCL_ALLTOALL", schedule}}).onThreads([](Communicator& comm) {
        Exerciser exerciser(comm);
        for (int round = 0; round < 40; ++round) {
          const std::array calls{exerciser.randomCall(checking::Kind::alltoAllv, hetcclInt32, {}),
                                 exerciser.randomCall(checking::Kind::alltoAllv, hetcclInt32, {})};
          exerciser.run(calls, round % 4 == 0);
        }
      });
    }
  }
}

TEST(Repetitions, BadBuffersAreStillRefused) {
  Job(2, {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& comm) {
    std::array<int, 8> values{};
    int* data = values.data();
    comm.allReduce(data, data + 4, 4);
    comm.alltoAll(data, data + 4, 2);
    EXPECT_THAT(errorOf([&] { comm.allReduce(data, data + 1, 4); }), HasSubstr("overlap"));
    EXPECT_THAT(errorOf([&] { comm.allReduce<int>(nullptr, data, 4); }), HasSubstr("sendbuff"));
    EXPECT_THAT(errorOf([&] { comm.allReduce<int>(data, nullptr, 4); }), HasSubstr("recvbuff"));
    EXPECT_THAT(errorOf([&] { comm.alltoAll(data, data, 2); }), HasSubstr("overlap"));
    EXPECT_EQ(sumOver(comm, 1), 2);
  });
}

TEST(Repetitions, ARootThatRunsFarAheadLosesNothing) {
  for (const char* layout : {"host host", "host host host", "host@a host@b"}) {
    Job(layout, wholeBudget).onThreads([](Communicator& comm) {
      if (comm.rank() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      for (int call = 0; call < 10'000; ++call) {
        int value = comm.rank() == 0 ? call : -1;
        comm.broadcast(&value, &value, 1, 0);
        ASSERT_EQ(value, call);
      }
    });
  }
}

TEST(Repetitions, AGroupsTransfersKeepTheirOrderWhetherTheyWaitOrNot) {
  Job(2, wholeBudget).onThreads([](Communicator& comm) {
    Random agreed(2);
    const Rank peer = 1 - comm.rank();
    for (int round = 0; round < 60; ++round) {
      std::vector<size_t> counts(1 + agreed() % 100, 1);  // At times more than a ring holds.
      if (round % 3 == 0) counts[agreed() % counts.size()] = 100'000;
      std::vector<int> sent(std::reduce(counts.begin(), counts.end()));
      std::iota(sent.begin(), sent.end(), round);
      std::vector<int> received(sent.size());
      if (agreed() % 4 == static_cast<size_t>(comm.rank())) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      {
        const Group group;
        for (size_t i = 0, at = 0; i < counts.size(); at += counts[i++]) {
          comm.recv(&received[at], counts[i], peer);
          comm.send(&sent[at], counts[i], peer);
        }
      }
      ASSERT_EQ(received, sent);
    }
  });
}

}  // namespace
}  // namespace hetccl::test
