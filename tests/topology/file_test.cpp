#include "topology/file.hpp"

#include <random>

#include "base/expect.hpp"

namespace hetccl::test {
namespace {

TEST(Shorthand, MakesHostsClustersAndNics) {
  const Topology topology = parseShorthand(" CUDA : 2X4 @ 2x200Gbit/s, host/slow:2@4x1g, cuda:1,");
  ASSERT_EQ(topology.size(), 11);
  EXPECT_EQ(topology.describe(6), "rank 6 (node1, cuda:2)");
  EXPECT_EQ(topology.ranks[6].nics, std::vector{1});
  EXPECT_EQ(topology.hostOf(6).nics[1].speed, 25e9);
  EXPECT_EQ(topology.ranks[9].nics, (std::vector{2, 3}));
  EXPECT_EQ(topology.clusterOf(9).label, "slow");
  EXPECT_EQ(topology.clusterOf(9).native.kinds, 0U);
  EXPECT_NE(topology.clusterOf(0).native.kinds, 0U);
  EXPECT_TRUE(topology.sameCluster(0, 10));
}

TEST(Shorthand, BadOnesNameTheCause) {
  for (const auto& [text, cause] :
       std::initializer_list<std::pair<const char*, const char*>>{{"", "empty"},
                                                                  {"cuda", "ranks is missing"},
                                                                  {"cuda:0x8", "'0' is not"},
                                                                  {"cuda:2x8x2", "'8x2' is not"},
                                                                  {"auto:2", "vendor"},
                                                                  {"cuda:8@25GB/s", "bits a second"},
                                                                  {"cuda:8@100", "bits a second"},
                                                                  {"cuda:65536x65536", "more than 65536 ranks"}}) {
    EXPECT_TRUE(says(errorOf([text = text] { parseShorthand(text); }), cause));
  }
}

TEST(TopologyFile, ReadsBackWhatWasWritten) {
  Topology topology = parseShorthand("cuda:2x2@1x2.5G,hip/\"x\":3");
  topology.hosts[1].nics[0] = {"eth0", "mlx5_0:1", {"192.0.2.1/24"}, "a", 0};
  topology.hosts[1].cores = 9;
  topology.ranks[0].nics.clear();
  const std::string json = toJson(topology);
  const Topology read = parseTopology("\xef\xbb\xbf// Saved on Windows.\r\n" + json);
  EXPECT_EQ(toJson(read), json);
  EXPECT_EQ(read.hosts[0].nics[0].speed, 2.5e9 / 8);
  EXPECT_EQ(read.hosts[1].nics[0].rdmaPort, "mlx5_0:1");
  EXPECT_TRUE(read.ranks[0].nics.empty());
}

TEST(TopologyFile, HostsAreNumberedByTheirFirstRankAndNicsDefaultToAll) {
  const Topology topology = parseTopology(R"({"version": 1, "ranks": [{"host": 1}, {"host": 0}],
      "hosts": [{"name": "a"}, {"name": "b", "nics": [{"name": "x"}, {"name": "y"}]}]})");
  EXPECT_EQ(topology.hosts[0].name, "b");
  EXPECT_EQ(topology.ranks[0].nics, (std::vector{0, 1}));
}

TEST(TopologyFile, ErrorsNameTheField) {
  const auto withHost = [](const char* host, const char* rank = R"({"host": 0})") {
    return fmt::format(R"({{"version": 1, "hosts": [{}], "ranks": [{}]}})", host, rank);
  };
  for (const auto& [json, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"{\n\"version\": 1,}", "line 2"},
           {"[]", "version is missing"},
           {R"({"version": 2, "new": 0})", "version is 2"},
           {withHost("{}", ""), "ranks is missing or empty"},
           {withHost("{}, {}"), "hosts[1] has no rank"},
           {withHost("{}", R"({"host": 1})"), "ranks[0].host must be a whole number from 0 to 0"},
           {withHost("{}", R"({"host": 0, "nics": [0]})"), "ranks[0].nics[0]"},
           {withHost(R"({"nics": [{"name": " "}]})"), "hosts[0].nics[0].name is empty"},
           {withHost(R"({"cores": 1.5})"), "hosts[0].cores"},
           {withHost(R"({"nics": [{"name": "a", "speed": 1}]})"), "hosts[0].nics[0] has a field 'speed'"},
           {withHost(R"({"nics": [{"name": "a", "gbps": "fast"}]})"), "hosts[0].nics[0].gbps"},
           {withHost(R"({"nics": [{"name": "a"}, {"name": "a"}]})"), "hosts[0].nics[1].name is there twice"},
           {std::string(5 * MiB, '['), "more than"},
           {std::string(100000, '[') + std::string(100000, ']'), "version is missing"}}) {
    EXPECT_TRUE(says(errorOf([&json = json] { parseTopology(json); }), cause));
  }
  EXPECT_TRUE(says(errorOf([] { loadTopology("/dev/zero"); }), "larger than 64 MiB"));
  EXPECT_TRUE(says(errorOf([] { topologyFrom("no-such.json"); }), "no-such.json: reading it: No such file"));
  EXPECT_TRUE(says(errorOf([] { loadTopology("/"); }), "Is a directory"));
}

TEST(TopologyFile, DamagedOneIsRefusedOrWhole) {
  const std::string whole = toJson(parseShorthand("cuda:2x2,hip:1"));
  constexpr std::string_view characters = "0129-.e\"[]{},: n";
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string json = whole;
    json[random() % json.size()] = characters[random() % characters.size()];
    errorOf([&] {
      const Topology topology = parseTopology(json);
      EXPECT_EQ(std::ssize(borderSpeeds(topology)), topology.size());
    });
  }
}

TEST(TopologyOverride, ChangesSpeedsNetworksAndWhoUsesWhich) {
  Topology found = parseShorthand("cuda:2x2");
  applyTopologyFile(found, parseTopology(R"({"version": 1,
      "hosts": [{"nics": [{"name": "nic1", "gbps": 8}, {"name": "nic0", "network": "own"}]}, {}],
      "ranks": [{"host": 0, "nics": [0]}, {"host": 0}, {"host": 1}, {"host": 1}]})"));
  EXPECT_EQ(found.hosts[0].nics[1].speed, 1e9);
  EXPECT_EQ(found.hosts[0].nics[1].network, "fabric");
  EXPECT_EQ(found.hosts[0].nics[0].speed, 12.5e9);
  EXPECT_EQ(found.hosts[0].nics[0].network, "own");
  EXPECT_EQ(found.ranks[0].nics, std::vector{1});
  EXPECT_EQ(found.ranks[1].nics, (std::vector{1, 0}));
  EXPECT_EQ(found.ranks[2].nics, std::vector{0});
}

TEST(TopologyOverride, FileThatDoesNotFitSaysWhy) {
  const auto errorFor = [](const char* file) {
    Topology found = parseShorthand("cuda:2x2");
    return errorOf([&] { applyTopologyFile(found, parseShorthand(file)); });
  };
  EXPECT_TRUE(says(errorFor("cuda:2x3"), "the file has 6 ranks, but the job has 4"));
  EXPECT_TRUE(says(errorFor("cuda:4"), "rank 2 (node1, cuda:0) is on the job's host 1"));
  EXPECT_TRUE(says(errorFor("cuda:2x2@3x1G"), "a NIC nic2, but it uses only nic0, nic1"));
}

}  // namespace
}  // namespace hetccl::test
