#include "plan/traffic.hpp"

#include <gtest/gtest.h>

#include "algorithms/algorithm.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

constexpr double hundredGigabits = 100e9 / 8;

struct Counted {
  Counted(const std::string& shorthand, Collective collective, size_t bytes, const Settings& settings = {})
      : job(parseShorthand(shorthand), settings),
        call{Signature(collective, bytes, hetcclUint8)},
        links(job, plans()) {}

  std::vector<Plan> plans() const {
    const Algorithm algorithm = chooseAlgorithm(job, call);
    std::vector<Plan> all(job.size());
    for (Rank rank = 0; rank < job.size(); ++rank) all[rank] = algorithm.planFor(rank);
    return all;
  }
  size_t least() const { return leastBetweenClusters(job, {&call, 1}); }
  double seconds() const { return links.bottleneck(job.topology()).value().seconds; }

  Job job;
  Call call;
  LinkBytes links;
};

TEST(Traffic, AnAllReduceOnOneHostUsesOnlySharedMemory) {
  const Counted counted("host:4", Collective::allReduce, 4 * MiB);
  EXPECT_EQ(counted.links.sharedMemory, 2 * 3 * 4 * MiB);
  EXPECT_EQ(counted.links.betweenClusters, 0);
  EXPECT_FALSE(counted.links.bottleneck(counted.job.topology()));
}

TEST(Traffic, WithoutSharedMemoryTheBytesOfOneHostTakeNoNic) {
  const Counted counted("host:2", Collective::allGather, MiB, {.transports = {.shm = false}});
  EXPECT_EQ(counted.links.sharedMemory, 0);
  EXPECT_EQ(counted.links.unrouted, 2 * MiB);
}

TEST(Traffic, EachNicCarriesItsRailsShareInEachDirection) {
  const Counted counted("host:1@1x100G,host:1@4x10G", Collective::gather, 8 * MiB);
  EXPECT_DOUBLE_EQ(counted.links.nics[0][0].received, 8 * MiB);
  EXPECT_DOUBLE_EQ(counted.links.nics[0][0].sent, 0);
  for (const LinkBytes::Duplex& nic : counted.links.nics[1]) EXPECT_NEAR(nic.sent, 2 * MiB, 1);
  EXPECT_EQ(counted.links.bottleneck(counted.job.topology()).value().host, 1);
  EXPECT_NEAR(counted.seconds(), 2 * MiB / (hundredGigabits / 10), 1e-9);
}

TEST(Traffic, TheLeastBetweenClustersFollowsFromEachCollectivesDefinition) {
  using enum Collective;
  // Clusters of 1, 2 and 4 ranks, with the root in the first.
  for (const auto& [collective, blocks] :
       {std::pair(allReduce, 4), std::pair(reduce, 2), std::pair(broadcast, 2), std::pair(reduceScatter, 14),
        std::pair(allGather, 14), std::pair(gather, 6), std::pair(scatter, 6), std::pair(alltoAll, 49 - 1 - 4 - 16)}) {
    const Counted counted("host/a:1,host/b:2,host/c:4", collective, MiB);
    EXPECT_EQ(counted.least(), blocks * MiB) << collectiveNames[static_cast<size_t>(collective)];
    EXPECT_EQ(counted.links.betweenClusters, counted.least()) << collectiveNames[static_cast<size_t>(collective)];
  }
}

TEST(Traffic, AVendorsCollectiveCountsAsARingOverItsHosts) {
  const Counted counted("cuda:4x8", Collective::allReduce, 64 * MiB);
  EXPECT_EQ(counted.links.sharedMemory, 0);
  EXPECT_DOUBLE_EQ(counted.seconds(), 2 * 0.75 * 64 * MiB / (8 * hundredGigabits));
}

}  // namespace
}  // namespace hetccl
