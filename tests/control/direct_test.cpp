#include <poll.h>

#include "base/mapping.hpp"
#include "control/ranks.hpp"

namespace hetccl::test {
namespace {

Descriptor awaitConnection(Member& member, Rank peer, uint32_t tag) {
  Descriptor socket;
  EXPECT_TRUE(eventually([&] { return bool(socket = member.control.takeConnection(peer, tag)); }));
  return socket;
}

char readByte(const Descriptor& socket) {
  pollfd readable{socket.get(), POLLIN, 0};
  char byte = 0;
  return poll(&readable, 1, 30000) == 1 && read(socket.get(), &byte, 1) == 1 ? byte : '?';
}

TEST(Connect, EitherEndOrBothYieldOneConnection) {
  const Team team = makeTeam(2);
  constexpr uint32_t tags = 60;
  inThreads(2, [&](Rank rank) {
    Control& control = team[rank]->control;
    for (uint32_t tag = 0; tag < tags; ++tag) {
      if (tag % 3 != static_cast<uint32_t>(rank)) control.connect(1 - rank, tag);
      const Descriptor socket = awaitConnection(*team[rank], 1 - rank, tag);
      const auto byte = static_cast<char>(tag);
      EXPECT_EQ(write(socket.get(), &byte, 1), 1);
      EXPECT_EQ(readByte(socket), byte);
      control.connect(1 - rank, tag);
    }
    team[rank]->expectGatherWorks();
    for (uint32_t tag = 0; tag < tags; ++tag) EXPECT_FALSE(control.takeConnection(1 - rank, tag));
  });
}

TEST(Connect, SocketOutlivesTheRankThatLeft) {
  Team team = makeTeam(3);
  team[2]->control.connect(1, 7);
  EXPECT_EQ(write(awaitConnection(*team[2], 1, 7).get(), "!", 1), 1);
  team[2].reset();
  team[0]->control.connect(2, 7);
  EXPECT_EQ(readByte(team[1]->control.takeConnection(2, 7)), '!');
  EXPECT_TRUE(eventually([&] { return team[0]->control.hasLeft(2); }));
  EXPECT_FALSE(team[0]->failure.happened());
}

TEST(Connect, OneThatCannotBeMadeFailsTheCommunicator) {
  const Team team = makeTeam(2);
  team[0]->control.connect(1, 0, "::2", "127.0.0.1");
  EXPECT_TRUE(says(team[1]->awaitError(), "cannot connect to rank 1"));
}

TEST(Share, EachGroupGetsItsFirstRanksMemory) {
  inProcesses(5, [](Rank rank) {
    Member member;
    const std::vector<Rank> group = rank % 2 ? std::vector{3, 1} : std::vector{0, 2, 4};
    for (int round = 0; round < 3; ++round) {
      const auto mark = static_cast<std::byte>(10 * round + group.front());
      Descriptor file;
      if (rank == group.front()) *Mapping(file = sharedMemoryFile(4096), 4096).data() = mark;
      EXPECT_EQ(*Mapping(member.control.share(group, std::move(file)), 4096).data(), mark);
    }
  });
}

TEST(Share, RankThatHasLeftIsNamed) {
  for (const Rank gone : {0, 1}) {
    Team team = makeTeam(2);
    team[gone].reset();
    const std::string error = errorOf([&] { team[1 - gone]->control.share(std::vector{0, 1}, sharedMemoryFile(1)); });
    EXPECT_TRUE(says(error, fmt::format("rank {} (", gone)));
  }
}

TEST(Child, SplitsInAnyOrderAndOutlivesItsParent) {
  Team team = makeTeam(5);
  inThreads(5, [&](Rank rank) {
    const std::vector<Rank> members = rank % 2 ? std::vector{1, 3} : std::vector{4, 0, 2};
    Member first(*team[rank], members);
    Member second(*team[rank], members);
    Member alone(*team[rank], {rank});
    team[rank].reset();
    EXPECT_EQ(members[first.control.rank()], rank);
    Member grandchild(first, {first.control.rank()});
    for (Member* child : {&first, &second, &alone, &grandchild}) child->expectGatherWorks();
  });
}

TEST(Child, SurvivorsShrinkAfterRankZeroIsKilled) {
  const SharedCount ready;
  const auto body = [&](Rank rank) {
    Member parent;
    ready.barrier(5);
    if (rank == 0) raise(SIGKILL);
    EXPECT_TRUE(says(parent.awaitError(), "rank 0"));
    Member(parent, {1, 2, 3, 4}).expectGatherWorks();
  };
  inProcesses(5, body, 0);
}

TEST(Child, MemberThatIsGoneIsNamedLongBeforeTheTimeout) {
  for (const Rank gone : {0, 2}) {
    Team team = makeTeam(4);
    team[gone].reset();
    inThreads(4, [&](Rank rank) {
      if (rank == gone) return;
      const std::string error = errorOf([&] { Member(*team[rank], {0, 1, 2, 3}); });
      EXPECT_TRUE(says(error, fmt::format("rank {} (", gone)));
      EXPECT_TRUE(says(error, "of the parent communicator is gone"));
    });
  }
}

}  // namespace
}  // namespace hetccl::test
