#include "control/launcher.hpp"
#include "control/ranks.hpp"

namespace hetccl::test {
namespace {

/// Starts the ranks of a job with these variables, in which $r is the rank.
std::string launchWith(const std::string& variables, const std::string& word = "word", const char* ranks = "0 1 2") {
  return outputOf(fmt::format("for r in {}; do env HETCCL_TIMEOUT=60 HETCCL_LOG=off {} '{}' {} & done; wait", ranks,
                              variables, HETCCL_RANK_PROGRAM, word));
}

std::string freePort() { return std::to_string(control::localAddress(control::listenOn("127.0.0.1", {})).port); }

constexpr std::string_view threeMet = "3 ranks at 127.0.0.1\n";

void expectTwoJobsStayApart(const std::string& mpirun) {
  if (outputOf("command -v " + mpirun.substr(0, mpirun.find(' '))).ends_with("(failed)\n")) {
    GTEST_SKIP() << mpirun << " is not installed";
  }
  inThreads(2, [&](int job) {
    const std::string command =
        fmt::format("{} -n 3 sh -c \"'{}' {}; true\" </dev/null", mpirun, HETCCL_RANK_PROGRAM, job);
    EXPECT_TRUE(says(outputOf(command), threeMet));
  });
}

TEST(Launch, TwoJobsOfOpenMpiNeedNoSettingAndStayApart) {
  expectTwoJobsStayApart("mpirun.openmpi --allow-run-as-root --oversubscribe");
}

TEST(Launch, TwoJobsOfMpichNeedNoSettingAndStayApart) { expectTwoJobsStayApart("mpirun.mpich"); }

TEST(Launch, TwoJobsOfEachLaunchersVariablesNeedNoSettingAndStayApart) {
  for (const char* variables :
       {"RANK=$r WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 MASTER_ADDR=node.invalid MASTER_PORT=1 TORCHELASTIC_RUN_ID=",
        "RANK=$r WORLD_SIZE=3 MASTER_ADDR=localhost MASTER_PORT=1 TORCHELASTIC_RESTART_COUNT=",
        "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=3 SLURM_NTASKS=8 SLURM_STEP_NUM_NODES=1 SLURM_JOB_ID=5 SLURM_STEP_ID=",
        "RANK=$r WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_NNODES=1 UNRELATED="}) {
    inThreads(2, [&](int job) {
      const std::string word = fmt::format("{}{}", getpid(), job);
      EXPECT_EQ(launchWith(variables + word, word), threeMet) << variables;
    });
  }
}

TEST(Launch, InnermostLauncherCounts) {
  const std::string inner =
      fmt::format("for r in 0 1 2; do PMI_RANK=$r PMI_SIZE=3 \"{}\" x & done; wait", HETCCL_RANK_PROGRAM);
  EXPECT_EQ(outputOf("RANK=0 WORLD_SIZE=1 sh -c '" + inner + "'"), threeMet);
}

TEST(Launch, SeveralMachinesMeetBesideTheLaunchersPort) {
  const Descriptor store = control::listenOn("127.0.0.1", {});
  EXPECT_EQ(launchWith(fmt::format("RANK=$r WORLD_SIZE=3 LOCAL_WORLD_SIZE=1 MASTER_ADDR=127.0.0.1 MASTER_PORT={} "
                                   "HETCCL_PORTS=29200-29399",
                                   control::localAddress(store).port)),
            threeMet);
}

TEST(Launch, RootIsHonoured) {
  EXPECT_EQ(launchWith("RANK=$r WORLD_SIZE=3 HETCCL_ROOT=LocalHost:" + freePort()), threeMet);
}

TEST(Launch, WrongTokenIsNamedAndNotLogged) {
  const std::string output = launchWith(
      "RANK=$r WORLD_SIZE=2 HETCCL_LOG=debug HETCCL_TIMEOUT=5 HETCCL_TOKEN=hush$r HETCCL_ROOT=127.0.0.1:" + freePort(),
      "word", "0 1");
  EXPECT_TRUE(says(output, "HETCCL_TOKEN differs"));
  EXPECT_TRUE(says(output, "rank 1 of 2 did not come"));
  EXPECT_FALSE(says(output, "hush"));
}

TEST(Launch, SecondRankZeroIsNamedOnAll) {
  const std::string output = launchWith("RANK=$r WORLD_SIZE=3", "word", "0 0 1");
  std::istringstream lines(output);
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) EXPECT_TRUE(says(line, "rank 0 came twice"));
  EXPECT_EQ(count, 3);
}

TEST(Launch, WhatIsMissingOrWrongIsNamed) {
  for (const auto& [variables, error] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "no launcher started this process"},
           {"RANK=3 WORLD_SIZE=3", "RANK: '3' is not a whole number from 0 to 2"},
           {"RANK=0 WORLD_SIZE=2 HETCCL_ROOT=192.0.2.1:5000", "needs HETCCL_TOKEN"},
           {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=node.invalid", "needs HETCCL_TOKEN"},
           {"RANK=0 WORLD_SIZE=2 HETCCL_ROOT=tcp://node:1", "is not HOST"},
           {"SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_NNODES=2 SLURM_STEP_NODELIST=n[03-04]", "meet at n03"},
           {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=1", "HETCCL_ROOT"},
           {"RANK=1 WORLD_SIZE=2 HETCCL_TIMEOUT=0.1", "rank 0 did not come"}}) {
    EXPECT_TRUE(says(launchWith(variables, "word", "0"), error));
  }
}

TEST(Launch, AddressesAreReadAsWritten) {
  for (const char* root : {"node:1", "192.0.2.1:65535", "[2001:db8::1]:80"}) {
    EXPECT_EQ(control::parseRoot(root).text(), root);
  }
  EXPECT_EQ(control::parseRoot("::1").host, "::1");
  EXPECT_EQ(control::parseRoot("[::1]").host, "::1");
  for (const char* root : {":1", "node:", "node:0", "node:65536", "[::1"}) {
    EXPECT_TRUE(says(errorOf([&] { control::parseRoot(root); }), "HETCCL_ROOT"));
  }
  EXPECT_EQ(control::firstSlurmHost("a,b[1-2]"), "a");
  EXPECT_EQ(control::firstSlurmHost("r[1-2]n[07,09],x"), "r1n07");
  EXPECT_EQ(control::firstSlurmHost("n[3"), "n3");
}

}  // namespace
}  // namespace hetccl::test
