#include "topology/topology.hpp"

#include <map>
#include <random>

#include "base/expect.hpp"
#include "topology/file.hpp"

namespace hetccl::test {
namespace {

void addNic(Topology& topology, Rank rank, const char* network, double speed, const char* rdmaPort = "") {
  std::vector<Nic>& nics = topology.hosts[topology.ranks[rank].host].nics;
  topology.ranks[rank].nics.push_back(static_cast<int>(nics.size()));
  nics.push_back({"extra", rdmaPort, {}, network, speed});
}

TEST(Rails, AreMirroredAndLoadEachNicByItsSpeed) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Topology topology = parseShorthand("cuda:1,hip:1");
    for (int extra = trial % 8; extra > 0; --extra) {
      addNic(topology, static_cast<Rank>(random() % 2), "fabric", 1e9 * static_cast<double>(1 + random() % 50));
    }
    const auto rails = railsBetween(topology, 0, 1);
    const auto back = railsBetween(topology, 1, 0);
    ASSERT_EQ(rails.size(), back.size());
    std::map<int, double> load;
    for (size_t i = 0; i < rails.size(); ++i) {
      EXPECT_EQ(std::tuple(rails[i].from, rails[i].to, rails[i].share),
                std::tuple(back[i].to, back[i].from, back[i].share));
      load[rails[i].from] += rails[i].share;
    }
    const std::vector<Nic>& nics = topology.hosts[0].nics;
    double total = 0;
    for (const Nic& nic : nics) total += nic.speed;
    for (int nic = 0; nic < std::ssize(nics); ++nic) EXPECT_NEAR(load[nic], nics[nic].speed / total, 1e-8);
  }
}

TEST(Rails, NetworksShareByTheirSlowerEnd) {
  Topology topology = parseShorthand("cuda:1@8G,hip:1@80G");
  addNic(topology, 0, "second", 9e9);
  addNic(topology, 1, "second", 3e9);
  const auto rails = railsBetween(topology, 0, 1);
  ASSERT_EQ(rails.size(), 2U);
  EXPECT_DOUBLE_EQ(rails[0].share, 0.25);
  EXPECT_DOUBLE_EQ(rails[1].share, 0.75);
}

TEST(Rails, PreferRdmaAndThenTheClustersOwnNetwork) {
  Topology topology = parseShorthand("cuda:2x1,hip:1");
  const auto onlyNic = [&](Rank to) {
    const auto rails = railsBetween(topology, 0, to);
    return rails.size() == 1 ? rails[0].from : -1;
  };
  for (const Rank rank : {0, 1}) addNic(topology, rank, "own", 0);
  EXPECT_EQ(onlyNic(1), 1);
  EXPECT_EQ(onlyNic(2), 0);
  for (const Rank rank : {0, 1, 2}) addNic(topology, rank, "fast", 1e9, "mlx5_0:1");
  EXPECT_EQ(onlyNic(1), 2);
  EXPECT_EQ(onlyNic(2), 2);
  EXPECT_EQ(borderSpeeds(topology), std::vector(3, 1e9));
}

TEST(Borders, DivideANicAmongItsUsersAndSkipRanksWithNoWayOut) {
  Topology topology = parseShorthand("cuda:4@2x16G,hip:2@2x8G");
  topology.hosts[0].nics[1].network = "own";
  EXPECT_EQ(borderSpeeds(topology), (std::vector{1e9, 1e9, 0., 0., 1e9, 1e9}));
  topology.hosts[0].nics[0].network = "own";
  EXPECT_TRUE(railsBetween(topology, 0, 4).empty());
  EXPECT_EQ(borderSpeeds(topology), std::vector(6, assumedSpeed));
}

}  // namespace
}  // namespace hetccl::test
