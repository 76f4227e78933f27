#include <sched.h>

#include <fstream>

#include "base/mapping.hpp"
#include "control/ranks.hpp"

namespace hetccl::test {
namespace {

bool enterOwnNetwork() {
  const std::string user = fmt::format("0 {} 1", geteuid());
  return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 && (std::ofstream("/proc/self/uid_map") << user).flush();
}

void runIp(const std::string& commands) {
  EXPECT_EQ(outputOf(fmt::format("echo '{}' | tr ';' '\\n' | PATH=$PATH:/sbin ip -batch -", commands)), "");
}

/// Ranks 0 and 1 on one machine and rank 2 on another, joined by a cable. The machines are network namespaces, and each
/// also has an interface with one and the same address, which leads nowhere and is listed first.
void onTwoMachines(const std::string& subnet, const std::function<void(Rank)>& body) {
  const pid_t probe = fork();
  if (probe == 0) _exit(enterOwnNetwork() && outputOf("PATH=$PATH:/sbin ip link add type veth").empty() ? 0 : 1);
  if (int status = -1; waitpid(probe, &status, 0) < 0 || status != 0) GTEST_SKIP() << "it needs user namespaces and ip";

  inProcesses(1, [&](Rank) {
    ASSERT_TRUE(enterOwnNetwork());
    const std::string common =
        "link set lo up; link add decoy type veth peer name decoy2; address add 172.17.0.1/16 dev decoy;"
        "link set decoy up; link set decoy2 up";
    const std::string cable = "address add " + subnet + "{}/24 dev {} {}; link set {} up";
    const auto plugIn = [&](int number, const char* name) {
      runIp(fmt::format(fmt::runtime(cable), number, name, subnet.ends_with(':') ? "nodad" : "", name));
    };
    runIp(common);
    const pid_t first = getpid();
    const SharedCount cabled;
    inProcesses(3, [&](Rank rank) {
      if (rank == 2) {
        ASSERT_EQ(unshare(CLONE_NEWNET), 0);
        runIp(fmt::format("{}; link add second type veth peer name first netns {}", common, first));
        plugIn(2, "second");
        cabled.add();
      } else if (rank == 0 && cabled.reaches(1)) {
        plugIn(1, "first");
        cabled.add();
      }
      ASSERT_TRUE(cabled.reaches(2));
      setLogLevel(LogLevel::off);
      body(rank);
    });
  });
}

TEST(Machines, IdFindsTheInterfaceThatLeadsSomewhere) {
  for (const std::string subnet : {"192.0.2.", "2001:db8::"}) {
    const Descriptor file = sharedMemoryFile(sizeof(hetcclUniqueId));
    const SharedCount made;
    onTwoMachines(subnet, [&](Rank rank) {
      const Mapping shared(file, sizeof(hetcclUniqueId));
      auto& id = *reinterpret_cast<hetcclUniqueId*>(shared.data());
      if (rank == 0) id = makeUniqueId({});
      made.barrier(3);
      Member member(id, rank, 3, {.timeout = 60s});
      EXPECT_EQ(member.control.address(), subnet + (rank == 2 ? "2" : "1"));
      Member(member, {2, 1, 0}, {}).expectGatherWorks();
    });
  }
}

TEST(Machines, RootThatResolvesToLoopbackOnItsOwnMachineWorks) {
  onTwoMachines("192.0.2.", [](Rank rank) {
    // The resolver turns this spelling into 127.0.1.1, as Debian's /etc/hosts does with a machine's own name.
    Member member({.timeout = 60s, .root = rank == 2 ? "192.0.2.1:5000" : "0x7f000101:5000", .token = "hush"});
    EXPECT_EQ(member.control.address(), rank == 2 ? "192.0.2.2" : "192.0.2.1");
  });
}

TEST(Machines, OneThatIsCutOffIsNamed) {
  const SharedCount ready;
  onTwoMachines("192.0.2.", [&](Rank rank) {
    const Member member({.heartbeatLimit = 1.5s, .root = "192.0.2.1", .token = "hush"});
    ready.barrier(3);
    if (rank == 2) return runIp("link set second down");
    EXPECT_TRUE(member.awaitError().starts_with("rank 2 (")) << member.awaitError();
  });
}

}  // namespace
}  // namespace hetccl::test
