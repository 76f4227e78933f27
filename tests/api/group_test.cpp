#include <atomic>
#include <deque>
#include <latch>
#include <thread>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

constexpr std::array pairs = {"host host", "host@a host@b", "host opencl", "opencl@a opencl@b"};

/// Far more than the staging budget, so that no send can finish before its receive has begun.
struct Exchange {
  explicit Exchange(const Communicator& comm) : comm(comm), peer(1 - comm.rank()), sent(300'000, comm.rank() + 1) {}

  void send(hetcclStream_t stream = nullptr) const { comm.send(sent.data(), sent.size(), peer, stream); }
  void receive(hetcclStream_t stream = nullptr) { comm.recv(received.data(), received.size(), peer, stream); }
  bool arrived() const { return received == std::vector(sent.size(), peer + 1); }

  const Communicator& comm;
  Rank peer;
  std::vector<int> sent;
  std::vector<int> received = std::vector<int>(sent.size());
};

TEST(Groups, RanksThatBothSendFirstDoNotDeadlock) {
  for (const char* layout : pairs) {
    Job(layout).onThreads([](Communicator& comm) {
      Exchange exchange(comm);
      {
        const Group group;
        exchange.send();
        exchange.receive();
      }
      comm.synchronize();
      EXPECT_TRUE(exchange.arrived());
    });
  }
}

TEST(Groups, OnlyTheOutermostEndSubmits) {
  Job(2).onThreads([](Communicator& comm) {
    Exchange exchange(comm);
    {
      const Group outer;
      {
        const Group inner;
        exchange.send();
      }
      {
        const Group inner;
        exchange.receive();
      }
      EXPECT_EQ(exchange.received.front(), 0);
    }
    EXPECT_TRUE(exchange.arrived());
  });
}

TEST(Groups, AGroupWorksAgainstUngroupedCallsInEitherOrder) {
  for (const char* layout : pairs) {
    Job(layout).onThreads([](Communicator& comm) {
      for (int variant = 0; variant < 8; ++variant) {
        Exchange exchange(comm);
        const bool grouped = comm.rank() == variant / 4;
        const bool sendsFirst = variant >> comm.rank() & 1;
        if (grouped) check(hetcclGroupStart());
        if (sendsFirst) exchange.send();
        exchange.receive();
        if (!sendsFirst) exchange.send();
        if (grouped) check(hetcclGroupEnd());
        comm.synchronize();
        EXPECT_TRUE(exchange.arrived()) << variant;
      }
    });
  }
}

TEST(Groups, MessagesOfOnePairArriveInOrderAlsoToOneself) {
  for (const char* layout : {"host host@far opencl", "host", "opencl"}) {
    Job(layout).onThreads([](Communicator& comm) {
      const std::array<size_t, 5> counts = {100'000, 1, 0, 3000, 2};
      std::deque<std::vector<int>> sent;
      std::deque<std::vector<int>> received;
      std::deque<std::vector<int>> expected;
      {
        const Group group;
        for (Rank peer = 0; peer < comm.size(); ++peer) {
          for (const size_t count : counts) {
            comm.send(sent.emplace_back(count, count + comm.rank()).data(), count, peer);
            expected.emplace_back(count, count + peer);
          }
          for (const size_t count : counts) comm.recv(received.emplace_back(count).data(), count, peer);
        }
      }
      comm.synchronize();
      EXPECT_TRUE(received == expected);
    });
  }
}

TEST(Groups, CallsOnSeveralCommunicatorsProgressTogether) {
  for (const char* layout : pairs) {
    Job(layout).onThreads([](Communicator& comm) {
      const Communicator other = comm.split(0, comm.rank());
      Exchange first(comm.rank() == 0 ? comm : other);
      Exchange second(comm.rank() == 0 ? other : comm);
      std::array<int, 2> sums = {1, 10};
      {
        const Group group;
        first.send();
        second.send();
        comm.allReduce(&sums[0], &sums[0], 1);
        other.allReduce(&sums[1], &sums[1], 1);
        first.receive();
        second.receive();
      }
      comm.synchronize();
      other.synchronize();
      EXPECT_TRUE(first.arrived() && second.arrived());
      EXPECT_THAT(sums, ElementsAre(2, 20));
    });
  }
}

TEST(Groups, OneThreadCreatesAndDrivesSeveralRanks) {
  for (const char* layout : {"host host host", "host host@far opencl", "opencl opencl opencl"}) {
    SCOPED_TRACE(layout);
    const Job job(layout);
    const hetcclUniqueId id = uniqueId();
    std::vector<Communicator> comms;
    {
      const Group group;
      for (Rank rank = 0; rank < job.size(); ++rank) comms.push_back(job.join(id, rank));
    }
    // A device's ranks share its default stream, on which each would wait for the one behind it.
    std::vector<Stream> streams(comms.begin(), comms.end());
    for (const size_t count : {1, 200'000}) {
      std::vector values = {std::vector(count, 1), std::vector(count, 10), std::vector(count, 100)};
      const auto streamOf = [&](Rank rank) { return comms[rank].device() == "host" ? nullptr : streams[rank].get(); };
      {
        const Group group;
        for (Rank rank = 0; rank < job.size(); ++rank) {
          comms[rank].allReduce(values[rank].data(), values[rank].data(), count, hetcclSum, streamOf(rank));
        }
      }
      for (Rank rank = 0; rank < job.size(); ++rank) comms[rank].synchronize(streamOf(rank));
      EXPECT_TRUE(values == std::vector(3, std::vector(count, 111)));
    }
  }
}

TEST(Streams, CallsAndGroupsReturnBeforeThePeerHasCalled) {
  for (const char* layout : pairs) {
    std::latch issued(1);
    Job(layout).onThreads([&](Communicator& comm) {
      const Stream stream(comm);
      Exchange exchange(comm);
      std::vector values(200'000, 1);
      if (comm.rank() == 1) issued.wait();
      comm.allReduce(values.data(), values.data(), values.size(), hetcclSum, stream.get());
      {
        const Group group;
        exchange.send(stream.get());
        exchange.receive(stream.get());
      }
      comm.allReduce(values.data(), values.data(), values.size(), hetcclSum, stream.get());
      if (comm.rank() == 0) {
        EXPECT_FALSE(comm.idle(stream.get()));
        issued.count_down();
      }
      comm.synchronize(stream.get());
      while (!comm.idle(stream.get())) std::this_thread::yield();  // An OpenCL queue needs a moment to say so.
      EXPECT_TRUE(exchange.arrived());
      EXPECT_TRUE(values == std::vector(values.size(), 4));
    });
  }
}

TEST(Streams, OneCommunicatorServesSeveralStreams) {
  for (const char* layout : pairs) {
    Job(layout).onThreads([](Communicator& comm) {
      const std::array streams = {Stream(comm), Stream(comm), Stream(comm)};
      std::vector<std::vector<int>> values;
      for (int call = 0; call < 12; ++call) {
        std::vector<int>& mine = values.emplace_back(call % 2 ? 3 : 50'000, call);
        comm.allReduce(mine.data(), mine.data(), mine.size(), hetcclSum, streams[(call + comm.rank()) % 3].get());
      }
      for (const Stream& stream : streams) comm.synchronize(stream.get());
      for (int call = 0; call < 12; ++call) EXPECT_TRUE(values[call] == std::vector(values[call].size(), 2 * call));
    });
  }
}

TEST(Streams, ABarrierHoldsItsStreamUntilAllHaveReachedIt) {
  std::atomic<int> arrived = 0;
  Job("host opencl host@far host/b host").onThreads([&](Communicator& comm) {
    for (Rank late = 0; late < comm.size(); ++late) {
      if (comm.rank() == late) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      ++arrived;
      comm.barrier();
      comm.synchronize();
      EXPECT_GE(arrived, (late + 1) * comm.size());
    }
  });
}

}  // namespace
}  // namespace hetccl::test
