// What the verifier proves of the all-to-all schedules, seen in the counters of running jobs.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

using namespace std::chrono_literals;
using checking::Kind;

constexpr size_t smallBudget = 1 * MiB;
constexpr auto everySchedule = std::to_array(
    {"auto", "linear", "pairwise", "window:2", "same-order:2", "block:2", "bruck", "forward", "aggregate"});

size_t counterOf(const Communicator& comm, const std::string& name) {
  const char* json = nullptr;
  comm.check(hetcclCommReport(comm.get(), "counters", &json));
  const std::string text = json;
  return std::stoul(text.substr(text.find(':', text.find('"' + name + '"')) + 1));
}

std::string layoutOfHosts(int hosts, int ranksEach) {
  std::string layout;
  for (int rank = 0; rank < hosts * ranksEach; ++rank) layout += "host@h" + std::to_string(rank / ranksEach) + " ";
  return layout;
}

Job scheduledJob(const std::string& layout, const std::string& schedule) {
  return Job(layout, {{"HETCCL_ALLTOALL", schedule}, {"HETCCL_BUFFER_SIZE", std::to_string(smallBudget)}});
}

/// Checked calls, to each of which rank 0 comes late, so that the others run as far ahead as they can.
void exchangeWithSlowReceiver(const Communicator& comm, size_t blockBytes) {
  const auto blockOf = [&](int from, int to, int repeat) {
    return std::string(blockBytes, static_cast<char>(from * comm.size() + to + repeat));
  };
  for (int repeat = 0; repeat < 2; ++repeat) {
    std::string input;
    std::string expected;
    for (int peer = 0; peer < comm.size(); ++peer) {
      input += blockOf(comm.rank(), peer, repeat);
      expected += blockOf(peer, comm.rank(), repeat);
    }
    std::string output(input.size(), '?');
    if (comm.rank() == 0) std::this_thread::sleep_for(30ms);
    comm.check(hetcclAlltoAll(input.data(), output.data(), blockBytes, hetcclChar, comm.get(), nullptr));
    EXPECT_TRUE(output == expected);
  }
}

void expectWithinBudget(const Communicator& comm) {
  EXPECT_LE(counterOf(comm, "peakStagedBytes"), smallBudget);
  EXPECT_LE(counterOf(comm, "peakGrantedBytes"), smallBudget);
}

TEST(AlltoAllBounds, ADirectScheduleKeepsItsFanInAndBudgetWithASlowReceiver) {
  for (const auto& [schedule, fanIn] : std::map<std::string, size_t>{
           {"linear", 6}, {"pairwise", 1}, {"window:2", 2}, {"window:4", 4}, {"same-order:2", 2}, {"block:3", 3}}) {
    scheduledJob(layoutOfHosts(7, 1), schedule).onThreads([&name = schedule, bound = fanIn](Communicator& comm) {
      SCOPED_TRACE(name);
      exchangeWithSlowReceiver(comm, 256 * KiB);
      EXPECT_EQ(counterOf(comm, "peakFanIn"), bound);
      EXPECT_THAT(counterOf(comm, "peakNetworkSenders"), AllOf(testing::Ge(1), testing::Le(bound)));
      expectWithinBudget(comm);
    });
  }
}

TEST(AlltoAllBounds, ARelayedScheduleKeepsItsFanInAndBudgetWithASlowReceiver) {
  // A relay hears from one rank of each other host, and bruck from one rank in each round.
  for (const auto& [schedule, senders] :
       std::map<std::string, size_t>{{"forward", 2}, {"aggregate", 2}, {"bruck", 4}}) {
    scheduledJob(layoutOfHosts(3, 3), schedule).onThreads([&name = schedule, bound = senders](Communicator& comm) {
      SCOPED_TRACE(name);
      exchangeWithSlowReceiver(comm, name == "bruck" ? 2 * KiB : 256 * KiB);
      EXPECT_THAT(counterOf(comm, "peakNetworkSenders"), AllOf(testing::Ge(1), testing::Le(bound)));
      expectWithinBudget(comm);
    });
  }
}

TEST(AlltoAllBounds, StagingDoesNotGrowWithThePeers) {
  for (const int hosts : {2, 3, 6}) {
    // Whatever a relay forwards is staged. With 6 hosts that is more than the budget in each call.
    scheduledJob(layoutOfHosts(hosts, 2), "forward").onThreads([](Communicator& comm) {
      exchangeWithSlowReceiver(comm, 256 * KiB);
      EXPECT_GT(counterOf(comm, "peakStagedBytes"), 0);
      expectWithinBudget(comm);
    });
  }
}

TEST(AlltoAllBounds, ByDefaultAnAbsentPeerHoldsUpOnlyItsOwnData) {
  constexpr int ranks = 5;
  constexpr size_t block = 2 * MiB;
  std::atomic<int> served = 0;  // Counts only; it orders nothing.
  const auto eventually = [](const auto& holds) {
    for (int tries = 0; tries < 15'000 && !holds(); ++tries) std::this_thread::sleep_for(1ms);
    return holds();
  };
  scheduledJob(layoutOfHosts(ranks, 1), "auto").onThreads([&](Communicator& comm) {
    const std::vector<uint8_t> input(ranks * block, comm.rank());
    std::vector<uint8_t> output(input.size());
    const Stream stream(comm);
    const bool absent = comm.rank() == 2;
    if (absent) {
      EXPECT_TRUE(eventually([&] { return served == ranks - 1; }));
    }
    comm.alltoAll(input.data(), output.data(), block, stream.get());
    if (!absent) {
      EXPECT_TRUE(eventually([&] { return counterOf(comm, "tcpBytes") >= (ranks - 2) * block; }));
      EXPECT_LE(counterOf(comm, "tcpBytes"), (ranks - 2) * block + smallBudget) << "data left without credit";
      ++served;
    }
    comm.synchronize(stream.get());
    for (size_t from = 0; from < ranks; ++from) EXPECT_EQ(output[(from + 1) * block - 1], from);
  });
}

TEST(AlltoAllBounds, EveryScheduleTakesZeroCountsAndSilentRanks) {
  constexpr int ranks = 5;
  const auto callWhere = [](const auto& sends) {
    checking::Call call{.kind = Kind::alltoAllv};
    for (int pair = 0; pair < ranks * ranks; ++pair) {
      call.counts.push_back(sends(pair / ranks, pair % ranks) ? 700 + pair : 0);
    }
    return call;
  };
  const std::vector calls{callWhere([](int, int) { return false; }),
                          callWhere([](int from, int to) { return from != 1 && to != 1; }),
                          callWhere([](int from, int to) { return from == 4 && to == 0; }),
                          callWhere([](int from, int to) { return (from + to) % 2 == 1; })};
  for (const char* schedule : everySchedule) {
    scheduledJob("host@a host@a host@a host@b host@b", schedule).onThreads([&](Communicator& comm) {
      Exerciser(comm).run(calls);
    });
  }
}

TEST(AlltoAllBounds, EveryScheduleNamesBothCountsWhenTwoRanksDisagree) {
  constexpr size_t room = 2000;
  for (const char* schedule : everySchedule) {
    for (const auto& counts : {std::pair<size_t, size_t>(1234, 1567), {1567, 0}, {0, 1234}}) {
      scheduledJob(layoutOfHosts(2, 2), schedule).onThreads([&](Communicator& comm) {
        std::vector<size_t> sends(4, 10);
        std::vector<size_t> receives(4, 10);
        const std::vector<size_t> offsets{0, room, 2 * room, 3 * room};
        if (comm.rank() == 0) sends[3] = counts.first;
        if (comm.rank() == 3) receives[0] = counts.second;
        std::vector<float> input(4 * room);
        std::vector<float> output(4 * room);
        const std::string error = errorOf([&] {
          comm.check(hetcclAlltoAllv(input.data(), sends.data(), offsets.data(), output.data(), receives.data(),
                                     offsets.data(), hetcclFloat32, comm.get(), nullptr));
          EXPECT_NE(comm.rank(), 3) << schedule << ": its result is wrong, so its call must fail";
          comm.barrier();
        });
        for (const size_t count : {counts.first, counts.second}) {
          EXPECT_THAT(error, testing::ContainsRegex(" " + std::to_string(count) + "($|[^0-9])")) << schedule;
        }
      });
    }
  }
}

TEST(AlltoAllBounds, ATuningFileChoosesTheScheduleByTheNearestSize) {
  const auto path = std::filesystem::temp_directory_path() / ("hetccl-tuning-" + std::to_string(getpid()));
  std::ofstream(path) << R"({"format": "hetccl-tuning", "version": 1, "ranks": 5, "hosts": 5, "alltoall": [
      {"bytes": "8K", "schedule": "pairwise"}, {"bytes": "256K", "schedule": "window:3"}]})";
  const auto expectFanIn = [&](int ranks, size_t blockBytes, size_t fanIn) {
    Job(layoutOfHosts(ranks, 1), {{"HETCCL_TUNING", path}}).onThreads([&](Communicator& comm) {
      exchangeWithSlowReceiver(comm, blockBytes);
      EXPECT_EQ(counterOf(comm, "peakFanIn"), fanIn) << ranks << " ranks, " << blockBytes << " bytes";
    });
  };
  expectFanIn(5, 16 * KiB, 1);
  expectFanIn(5, 128 * KiB, 3);
  expectFanIn(6, 16 * KiB, 5);  // The file is for another job.
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace hetccl::test
