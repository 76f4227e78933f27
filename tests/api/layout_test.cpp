// Every collective, against the reference, on each way that ranks can be spread over devices, clusters and hosts.
#include <fstream>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

void exerciseEach(std::initializer_list<const char*> layouts, const Job::Settings& settings = {}) {
  for (const char* layout : layouts) Job(layout, settings).onThreads(exercise);
}

TEST(Layouts, OneToEightRanksOverSharedMemory) {
  for (int ranks = 1; ranks <= 8; ++ranks) Job(ranks).onThreads(exercise);
}

TEST(Layouts, TwoToEightRanksOverTcp) {
  for (const int ranks : {2, 3, 5, 8}) Job(ranks, {{"HETCCL_TRANSPORT", "tcp"}}).onThreads(exercise);
}

TEST(Layouts, HostsOfEqualAndUnequalSize) {
  exerciseEach({"host@a host@b", "host@a host@a host@b host@b", "host@a host@b host@a host@c host@a host@c"});
}

TEST(Layouts, TwoClusters) {
  exerciseEach({"host/a host/b", "host/a host/a host/b host/b", "host/a host/a host/a host/b"});
}

TEST(Layouts, ManyAndInterleavedClusters) {
  exerciseEach({"host/a host/b host/b host/c host/c host/c host/c", "host/a host/b host/a host/b host/a",
                "host/a host/b host/c host/d host/d host/b"});
}

TEST(Layouts, ClustersThatSpanAndShareHosts) {
  exerciseEach({"host/a@x host/a@x host/b@y host/b@y", "host/a@x host/a@y host/b@y host/b@z host/a@x host/c@z"});
}

TEST(Layouts, WithoutPipelining) {
  exerciseEach({"host/a@x host/a@x host/a@y host/b@z host/b@z"}, {{"HETCCL_PIPELINE", "off"}});
}

TEST(Layouts, LargeMessagesWithTheDefaultBudget) {
  for (const char* layout : {"host host", "host host host", "host/a@x host/a@x host/b@y", "host opencl"}) {
    Job(layout, {{"HETCCL_BUFFER_SIZE", "64M"}}).onThreads([](Communicator& comm) {
      Exerciser exerciser(comm, 6 * MiB);
      exerciser.everyCollective();
      exerciser.randomBatches(10);
    });
  }
}

TEST(Layouts, OpenClRanks) { exerciseEach({"opencl", "opencl opencl", "opencl@a opencl@b opencl@a"}); }

TEST(Layouts, OpenClBesideHostRanks) {
  exerciseEach({"host opencl", "opencl@a host@b", "opencl host opencl host", "opencl@a opencl@a opencl@b host@b"});
}

TEST(Layouts, OpenClWithEveryWayToReduce) {
  for (const char* way : {"kernel", "border", "host"}) exerciseEach({"opencl opencl host"}, {{"HETCCL_REDUCE", way}});
}

TEST(Layouts, EveryAlltoAllSchedule) {
  for (const char* schedule : {"linear", "pairwise", "window:2", "block:2", "bruck", "forward", "aggregate"}) {
    for (const char* layout : {"host host host", "host/a@x host/b@y host/a@x host/b@z host/a@y"}) {
      Job(layout, {{"HETCCL_ALLTOALL", schedule}}).onThreads([](Communicator& comm) {
        Exerciser exerciser(comm);
        for (int round = 0; round < 8; ++round) {
          using enum checking::Kind;
          exerciser.run(std::array{exerciser.randomCall(alltoAll), exerciser.randomCall(alltoAllv)});
        }
      });
    }
  }
}

TEST(Processes, OverSharedMemory) {
  for (const int ranks : {2, 5}) Job(ranks).onProcesses(exercise);
}

TEST(Processes, OverSharedMemoryAndTcpWithOpenCl) { Job("host@a opencl@a host@b host@b").onProcesses(exercise); }

TEST(Processes, OverIpv6) {
  std::string address;
  std::ifstream interfaces("/proc/net/if_inet6");
  while (interfaces >> address && address != "00000000000000000000000000000001") continue;
  if (!interfaces) GTEST_SKIP() << "the loopback interface has no IPv6 address";
  setenv("HETCCL_IFNAME", "::1", 1);  // For the meeting point too, which no config reaches.
  Job(3, {{"HETCCL_TRANSPORT", "tcp"}}).onProcesses(exercise);
  unsetenv("HETCCL_IFNAME");
}

class Cuda : public testing::Test {
protected:
  void SetUp() override {
    if (const std::string why = whyUnavailable("cuda"); !why.empty()) GTEST_SKIP() << why;
  }
};

TEST_F(Cuda, BesideHostRanks) {
  for (const char* layout : {"cuda", "cuda host", "cuda@a host@b host@b"}) Job(layout).onProcesses(exercise);
}

TEST_F(Cuda, BesideHostAndOpenClRanksAsThreads) { exerciseEach({"host cuda opencl"}); }

TEST_F(Cuda, InOneCluster) { Job("cuda cuda").onProcesses(exerciseLightly); }

TEST_F(Cuda, InTwoClustersWithEveryWayToReduce) {
  for (const char* way : {"kernel", "border", "host"}) {
    for (const char* layout : {"cuda/a cuda/b", "cuda/a cuda/a cuda/a cuda/b@far"}) {
      Job(layout, {{"HETCCL_REDUCE", way}}).onProcesses(exerciseLightly);
    }
  }
}

/// The small budget of most tests leaves no room for shuttles.
TEST(Layouts, HostRanksWithTheDefaultBudget) {
  for (const int ranks : {2, 3}) Job(ranks, {{"HETCCL_BUFFER_SIZE", "64M"}}).onThreads(exercise);
}

}  // namespace
}  // namespace hetccl::test
