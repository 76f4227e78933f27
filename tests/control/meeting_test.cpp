#include <sys/resource.h>

#include <filesystem>

#include "control/ranks.hpp"
#include "control/secret.hpp"
#include "control/switchboard.hpp"
#include "control/ticket.hpp"

namespace hetccl::test {
namespace {

auto entriesOf(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

TEST(Meeting, ThreadsOfAnyNumberGatherEveryRanksBytes) {
  for (const int size : {1, 2, 3, 4, 7, 20}) {
    const hetcclUniqueId id = makeUniqueId(onLoopback());
    inThreads(size, [&](Rank rank) {
      Member member(id, rank, size);
      for (int round = 0; round < 3; ++round) member.expectGatherWorks();
      const auto large = member.control.allGather(std::string(rank == size - 1 ? 3 * MiB : 0, 'z'));
      EXPECT_TRUE(large.back() == std::string(3 * MiB, 'z'));
    });
  }
}

TEST(Meeting, MakerOfTheIdMayForkTheRanksAndBeNoneOfThem) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers' own locks do not survive a fork beside a busy thread";
#endif
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inProcesses(6, [&](Rank rank) { Member(id, rank, 6).expectGatherWorks(); });
}

TEST(Meeting, RanksOfOneMachineUseLoopbackWithNoSettings) {
  const Team team = makeTeam(2, Settings{});
  EXPECT_EQ(team[1]->control.address(), "127.0.0.1");
}

TEST(Meeting, WorksOverIpv6) {
  Settings settings = onLoopback();
  settings.interfaces = {"::1"};
  if (errorOf([&] { makeTeam(1, settings); }).starts_with("HETCCL_IFNAME")) GTEST_SKIP() << "there is no IPv6 here";
  const Team team = makeTeam(3, settings);
  EXPECT_EQ(team[2]->control.address(), "::1");
}

TEST(Meeting, ManyProcessesHaveFewSocketsEach) {
  inProcesses(64, [](Rank rank) {
    const auto before = entriesOf("/proc/self/fd");
    Member member;
    member.expectGatherWorks();
    EXPECT_TRUE(rank == 0 || entriesOf("/proc/self/fd") - before <= 9);
    member.expectGatherWorks();
  });
}

TEST(Meeting, IdleCommunicatorSleeps) {
  const Team team = makeTeam(4);
  std::this_thread::sleep_for(200ms);
  const auto switches = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
  };
  const auto before = switches();
  const auto time = std::clock();
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(switches() - before, 50);
  EXPECT_LT(std::clock() - time, CLOCKS_PER_SEC / 10);
}

TEST(Meeting, CyclesOutOfStepNeverMixAndLeaveNothingBehind) {
  inProcesses(3, [](Rank rank) {
    Member().expectGatherWorks();
    const auto count = [] { return entriesOf("/proc/self/fd") + entriesOf("/proc/self/task"); };
    const auto before = count();
    std::unique_ptr<Member> kept;
    for (int cycle = 0; cycle < 100; ++cycle) {
      auto member = std::make_unique<Member>();
      const std::string mine = std::to_string(cycle);
      EXPECT_EQ(member->control.allGather(mine), std::vector(3, mine));
      EXPECT_FALSE(kept && kept->failure.happened()) << kept->failure.error().what();
      if (cycle % 3 == rank) kept = std::move(member);
    }
    kept.reset();
    EXPECT_TRUE(eventually([&] { return count() <= before; }));
  });
}

TEST(Meeting, DuplicateRankIsNamedOnAll) {
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inThreads(3, [&](Rank rank) { EXPECT_TRUE(says(errorOf([&] { Member(id, rank / 2, 3); }), "rank 0 came twice")); });
}

TEST(Meeting, DifferingSizesAreNamedOnAllEvenOnALatecomer) {
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  const auto expectMismatch = [&](Rank rank, int size) {
    EXPECT_TRUE(says(errorOf([&] { Member(id, rank, size); }), "says that there are"));
  };
  inThreads(2, [&](Rank rank) { expectMismatch(rank, 3 + rank); });
  expectMismatch(2, 3);
}

TEST(Meeting, RanksThatNeverComeAreNamed) {
  Settings settings = onLoopback();
  settings.timeout = 2s;
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inThreads(2, [&](Rank half) {
    EXPECT_TRUE(says(errorOf([&] { Member(id, 2 * half, 6, settings); }), "ranks 1, 3-5 of 6 did not come"));
  });
}

TEST(Meeting, RankThatCannotTakePartTellsTheOthersWhy) {
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inThreads(3, [&](Rank rank) {
    const std::string error = errorOf([&] {
      if (rank == 1) Control::decline(id, rank, 3, onLoopback(), Error(hetcclSystemError, "no such device"));
      const Member member(id, rank, 3);
    });
    EXPECT_TRUE(says(error, "rank 1 ("));
    EXPECT_TRUE(says(error, "no such device"));
  });
}

TEST(Meeting, UnknownInterfaceOnOneRankIsNamedOnAll) {
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inThreads(2, [&](Rank rank) {
    Settings settings = onLoopback();
    if (rank == 1) settings.interfaces = {"nosuch0"};
    EXPECT_TRUE(says(errorOf([&] { Member(id, rank, 2, settings); }), "HETCCL_IFNAME=nosuch0 names no interface"));
  });
}

TEST(Meeting, RankKilledWhileWaitingIsNamed) {
  const auto body = [](Rank rank) {
    setenv("WORLD_SIZE", "3", 1);
    if (rank == 1) alarm(2);
    EXPECT_TRUE(says(errorOf([] { Member(); }), "rank 1 ("));
  };
  inProcesses(2, body, 1);
}

TEST(Meeting, OtherVersionIsNamed) {
  struct Newer final : control::Party {
    void opened(control::Connection& connection) override { connection.send(control::Message::join, "new format"); }
    void received(control::Connection&, control::Message, std::string_view payload) override {
      told = control::decodeError(payload).what();
    }
    void lost(control::Connection&, const control::Loss& loss) override { told = loss.text; }
    std::string told;
  } newer;
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  inThreads(2, [&](Rank rank) {
    if (rank == 0) {
      EXPECT_TRUE(says(errorOf([&] { Member(id, 0, 2); }), "rank 1 runs hetccl 9.8.7 (wire version 6)"));
      return;
    }
    const auto ticket = control::Ticket::from(id);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    control::Switchboard board(30s);
    board.dial({ticket.addresses.front()}, ticket.secret, {.from = 1, .version = {6, 90807}}, newer);
    while (newer.told.empty()) board.serve(lock, control::never);
    EXPECT_TRUE(says(newer.told, "wire version 6"));
  });
}

TEST(Meeting, BadArgumentsAndSpentIdsAreRefusedAtOnce) {
  const hetcclUniqueId id = makeUniqueId(onLoopback());
  EXPECT_TRUE(says(errorOf([&] { Member(id, 2, 2); }), "rank is 2"));
  EXPECT_TRUE(says(errorOf([&] { Member(id, 0, maxRanks + 1); }), "nranks"));
  EXPECT_TRUE(says(errorOf([&] { Member(hetcclUniqueId{}, 0, 1); }), "commId"));
  Member(id, 0, 1).expectGatherWorks();
  EXPECT_TRUE(says(errorOf([&] { Member(id, 0, 1); }), "an id serves one communicator"));
}

TEST(Meeting, AddressesThatLeadNowhereDoNoHarm) {
  const Descriptor silent = control::listenOn("127.0.0.1", {});
  const auto other = control::Ticket::from(makeUniqueId(onLoopback()));
  auto ticket = control::Ticket::from(makeUniqueId(onLoopback()));
  ticket.addresses.insert(ticket.addresses.begin(), {control::localAddress(silent), other.addresses.front()});
  inThreads(2, [&](Rank rank) { Member(ticket.toId(), rank, 2).expectGatherWorks(); });
  Member(other.toId(), 0, 1).expectGatherWorks();
}

TEST(Meeting, PortRangeIsHonouredAndItsEndIsNamed) {
  Settings settings = onLoopback();
  settings.ports = {29100, 29199};
  const Team team = makeTeam(2, settings);
  team[0]->control.connect(1, 0);
  Descriptor socket;
  ASSERT_TRUE(eventually([&] { return bool(socket = team[1]->control.takeConnection(0, 0)); }));
  const uint16_t port = control::localAddress(socket).port;
  EXPECT_TRUE(port >= 29100 && port <= 29199) << port;
  settings.ports = {port, port};
  EXPECT_TRUE(says(errorOf([&] { makeUniqueId(settings); }), "every port of HETCCL_PORTS"));
}

TEST(Decision, IsMadeOnRankZeroAloneAndReachesAll) {
  const Team team = makeTeam(7);
  inThreads(7, [&](Rank rank) {
    const auto join = [&](const std::vector<std::string>& parts) {
      EXPECT_EQ(rank, 0);
      return std::accumulate(parts.begin(), parts.end(), std::string());
    };
    EXPECT_EQ(team[rank]->control.decide(std::to_string(rank), join), "0123456");
    const auto refuse = [](const auto&) -> std::string { throw Error(hetcclInvalidUsage, "they disagree"); };
    EXPECT_TRUE(says(errorOf([&] { team[rank]->control.decide("", refuse); }), "they disagree"));
    EXPECT_EQ(team[rank]->failure.error().code(), hetcclInvalidUsage);
  });
}

}  // namespace
}  // namespace hetccl::test
