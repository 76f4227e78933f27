#include <random>

#include "control/ranks.hpp"

namespace hetccl::test {
namespace {

TEST(Fault, FirstErrorReachesEveryRankAndEndsItsWait) {
  const Team team = makeTeam(9);
  inThreads(9, [&](Rank rank) {
    if (rank == 5) return team[rank]->control.fail(Error(hetcclSystemError, "the disk is on fire"));
    EXPECT_EQ(errorOf([&] { team[rank]->control.allGather(""); }), "the disk is on fire");
    EXPECT_EQ(team[rank]->failure.error().code(), hetcclRemoteError);
  });
}

TEST(Fault, KilledRankIsNamedThoughItsChildLives) {
  for (const Rank victim : {0, 3, 6}) {
    const SharedCount ready;
    const SharedCount told;
    const auto body = [&](Rank rank) {
      const Member member;
      ready.barrier(7);
      if (rank == victim) {
        if (fork() == 0) _exit(told.reaches(6) ? 0 : 1);
        raise(SIGKILL);
      }
      const auto start = Clock::now();
      EXPECT_TRUE(says(member.awaitError(), fmt::format("rank {} (", victim)));
      EXPECT_TRUE(says(member.awaitError(), "cuda:7) died"));
      EXPECT_LT(Clock::now() - start, 20s) << "only the child's end was noticed";
      told.add();
    };
    inProcesses(7, body, victim);
  }
}

TEST(Fault, ForkedChildThatExitsDoesNotSpeakForTheRank) {
  inProcesses(2, [](Rank) {
    auto member = std::make_unique<Member>();
    for (const bool destroys : {false, true}) {
      std::this_thread::sleep_for(300ms);  // A sanitizer's own locks survive a fork only if the other threads are idle.
      const pid_t child = fork();

      if (child == 0 && destroys) member.reset();
      if (child == 0) std::exit(0);
      waitpid(child, nullptr, 0);
      member->expectGatherWorks();
    }
  });
}

TEST(Fault, ExitWithStatusZeroIsLeavingAndAnyOtherIsDeath) {
  for (const int status : {0, 3}) {
    const SharedCount ready;
    const SharedCount done;
    const auto body = [&](Rank rank) {
      Member member;
      ready.barrier(4);
      if (rank == 0) std::exit(status);
      EXPECT_TRUE(eventually([&] { return member.control.hasLeft(0); }));
      done.barrier(3);
      EXPECT_EQ(member.failure.happened(), status != 0);
    };
    inProcesses(4, body, 0);
  }
}

TEST(Fault, FrozenRankIsNamedButABusyOneIsNot) {
  Settings settings = onLoopback();
  settings.heartbeatLimit = 1.5s;
  const SharedCount ready;
  const auto body = [&](Rank rank) {
    const Member member(settings);
    std::this_thread::sleep_for(2s);
    EXPECT_FALSE(member.failure.happened());
    ready.barrier(5);
    if (rank == 2) raise(SIGSTOP);
    EXPECT_TRUE(member.awaitError().starts_with("rank 2 (")) << member.awaitError();
    EXPECT_TRUE(says(member.awaitError(), "HETCCL_HEARTBEAT"));
  };
  inProcesses(5, body, 2);
}

TEST(Fault, LeavingDoesNotWaitForAStoppedPeer) {
  const SharedCount ready;
  const auto body = [&](Rank rank) {
    auto member = std::make_unique<Member>();
    ready.barrier(2);
    if (rank == 1) raise(SIGSTOP);
    std::this_thread::sleep_for(100ms);
    const auto start = Clock::now();
    member.reset();
    EXPECT_LT(Clock::now() - start, 10s);
  };
  inProcesses(2, body, 1);
}

TEST(Fault, RanksLeaveInAnyOrderAndTheRestStillHearEverything) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int size = 3 + static_cast<int>(random() % 22);
    Team team = makeTeam(size);
    std::vector<Rank> order(size);
    std::iota(order.begin(), order.end(), 0);
    if (seed > 0) std::shuffle(order.begin(), order.end(), random);
    const int leavers = size - 2 - static_cast<int>(random() % (size - 2));
    const int together = seed % 2 ? leavers : 1;
    for (int first = 0; first < leavers; first += together) {
      inThreads(together, [&](int i) { team[order[first + i]].reset(); });
    }
    for (int stays = leavers; stays < size; ++stays) {
      const Member& member = *team[order[stays]];
      for (int i = 0; i < leavers; ++i) ASSERT_TRUE(eventually([&] { return member.control.hasLeft(order[i]); }));
      for (int i = leavers; i < size; ++i) ASSERT_FALSE(member.control.hasLeft(order[i]));
      ASSERT_FALSE(member.failure.happened()) << member.failure.error().what();
    }
    team[order.back()]->control.fail(Error(hetcclSystemError, "late news"));
    for (int stays = leavers; stays < size; ++stays) ASSERT_EQ(team[order[stays]]->awaitError(), "late news");
  }
}

TEST(Fault, GatherNamesARankThatHasLeft) {
  for (const Rank gone : {0, 1, 4}) {
    Team team = makeTeam(5);
    team[gone].reset();
    inThreads(5, [&](Rank rank) {
      if (rank == gone) return;
      const std::string error = errorOf([&] { team[rank]->control.allGather(""); });
      EXPECT_TRUE(error.starts_with(fmt::format("rank {} (", gone))) << error;
    });
  }
}

TEST(Fault, GatherNamesTheLateRankNotTheWaitingOnes) {
  Settings settings = onLoopback();
  settings.timeout = 2s;
  const Team team = makeTeam(7, settings);
  inThreads(7, [&](Rank rank) {
    if (rank == 4) return;
    const std::string error = errorOf([&] { team[rank]->control.allGather(""); });
    EXPECT_TRUE(error.starts_with("rank 4 (")) << error;
  });
}

}  // namespace
}  // namespace hetccl::test
