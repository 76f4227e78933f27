#include "topology/discovery.hpp"

#include <sched.h>

#include <filesystem>
#include <fstream>

#include "base/expect.hpp"
#include "base/wire.hpp"
#include "topology/cores.hpp"
#include "topology/file.hpp"

namespace hetccl::test {
namespace {

namespace fs = std::filesystem;

struct FakeSysfs {
  ~FakeSysfs() { fs::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }

  void addPort(const std::string& device, const char* layer, const char* state = "4: ACTIVE") const {
    const std::string port = "class/infiniband/" + device + "/ports/1/";
    write(port + "state", state);
    write(port + "link_layer", layer);
    write(port + "rate", "200 Gb/sec (4X HDR)");
    write(port + "gids/0", "fe80:0000:0000:0007:0002:c903:0000:0001");
  }

  fs::path root = fs::path(testing::TempDir()) / fmt::format("hetccl-sysfs-{}", getpid());
};

TEST(Discovery, LabelsAndVendorsMakeHostsAndClustersWithCommonAbilities) {
  const auto self = [](const char* host, const char* label, const char* vendor, uint32_t mask) {
    return describeSelf({.cluster = label, .hostId = host, .transports = {.verbs = false}},
                        {fmt::format("{}:1", vendor), vendor, "", "code", mask, {mask, mask, mask}}, "127.0.0.1");
  };
  const Topology topology = assemble(std::vector{self("b", "", "hip", 6), self("a", "", "cuda", 1),
                                                 self("b", "x", "hip", 7), self("a", "", "hip", 3)});
  EXPECT_EQ(topology.describe(1), "rank 1 (a, cuda:1)");
  ASSERT_EQ(topology.hosts.size(), 2U);
  ASSERT_EQ(topology.clusters.size(), 3U);
  EXPECT_TRUE(topology.sameHost(0, 2) && topology.sameCluster(0, 3));
  EXPECT_EQ(topology.clusters[0].reduceTypes, 2U);
  EXPECT_EQ(topology.clusters[0].native.kinds, 2U);
  const auto rails = railsBetween(topology, 2, 3);
  ASSERT_EQ(rails.size(), 1U);
  EXPECT_EQ(topology.hostOf(3).nics[rails[0].to].addresses.front(), "127.0.0.1/8");
  EXPECT_TRUE(says(errorOf([&] { assemble(std::vector{self("", "", "host", 0).substr(0, 50)}); }), "malformed"));
}

TEST(Discovery, HostsThatShareAMachinesOneCoreAreCrowded) {
  cpu_set_t one{};
  CPU_SET(allowedCores().front(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const std::vector ranks = {describeSelf({.hostId = "a"}, {}, ""), describeSelf({.hostId = "b"}, {}, "")};
  EXPECT_FALSE(assemble(std::span(ranks).first(1)).hosts[0].crowded);
  EXPECT_TRUE(assemble(ranks).hosts[0].crowded);
  EXPECT_EQ(assemble(ranks).hosts[0].cores, 1);
}

TEST(Discovery, CoresAreTheUnionOfMasksWithinTheQuotas) {
  CorePool pool;
  pool.add({{0, 1, 2, 3}, "/a", 1.5});
  pool.add({{2, 3, 4, 70}, "/a", 1.5});
  EXPECT_EQ(pool.cores(), 1);
  pool.add({{0}, "/b", 1.5});
  EXPECT_EQ(pool.cores(), 3);
  pool.add({{0}});
  EXPECT_EQ(pool.cores(), 6);
}

TEST(Discovery, FindsActiveRdmaPortsWithinTheSettings) {
  const FakeSysfs sysfs;
  sysfs.write("class/net/lo/speed", "25000");
  sysfs.addPort("down0", "InfiniBand", "1: DOWN");
  sysfs.addPort("ib0", "InfiniBand");
  sysfs.addPort("idle0", "Ethernet");
  sysfs.addPort("roce0", "Ethernet");
  sysfs.write("class/infiniband/roce0/ports/1/gid_attrs/ndevs/3", "lo");
  const auto found = [&](const Settings& settings) {
    std::string text;
    for (const Nic& nic : findNics(settings, "127.0.0.1", sysfs.root)) {
      text += fmt::format("{} [{}] {} {};", nic.name, nic.rdmaPort, nic.network, nic.speed * 8e-9);
    }
    return text;
  };
  EXPECT_EQ(found({}), "lo [roce0:1] 127.0.0.0/8 25;ib0:1 [ib0:1] infiniband fe80:0000:0000:0007 200;");
  EXPECT_EQ(found({.transports = {.verbs = false}}), "lo [] 127.0.0.0/8 25;");
  EXPECT_EQ(found({.interfaces = {"L*", "nosuch0"}, .ibDevices = {"roce*"}}), "lo [roce0:1] 127.0.0.0/8 25;");
  EXPECT_TRUE(says(errorOf([&] { found({.ibDevices = {"ib0:2"}}); }), "has ib0:1, idle0:1, roce0:1"));
}

TEST(Discovery, DeviceUsesTheNicsUnderItsOwnSwitch) {
  const auto device = [](const char* address) {
    return fmt::format(R"(<object type="PCIDev" pci_busid="0000:{}" pci_type="0200 [0000:0000] [0000:0000] 00"/>)",
                       address);
  };
  const auto bridge = [](const char* buses, const std::string& below) {
    return fmt::format(R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{}]">{}</object>)", buses,
                       below);
  };
  constexpr auto sets = R"(os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1")";
  const FakeSysfs sysfs;
  sysfs.write("machine.xml",
              fmt::format(R"(<topology version="2.0"><object type="Machine" {0}>)"
                          R"(<object type="NUMANode" {0}/><object type="PU" {0}/>{1}{2}</object></topology>)",
                          sets, bridge("10-10", device("10:00.0") + device("10:01.0")),
                          bridge("a0-a0", device("a0:00.0") + device("a0:01.0"))));
  setenv("HWLOC_XMLFILE", (sysfs.root / "machine.xml").c_str(), 1);
  for (const auto& [folder, address] : {std::pair{"class/net/eth0", "10:01.0"}, {"class/infiniband/ib0", "a0:01.0"}}) {
    fs::create_directories(sysfs.root / folder);
    fs::create_symlink(fmt::format("../../0000:{}", address), sysfs.root / folder / "device");
  }
  const std::vector<Nic> nics = {
      {"eth0", "", {}, "fabric"}, {"eth1", "ib0:1", {}, "fabric"}, {"virtual", "", {}, "other"}};
  EXPECT_EQ(nearestNics(nics, "0000:10:00.0", sysfs.root), (std::vector{0, 2}));
  EXPECT_EQ(nearestNics(nics, "0000:A0:00.0", sysfs.root), (std::vector{1, 2}));
  EXPECT_EQ(nearestNics(nics, "", sysfs.root), (std::vector{0, 1, 2}));
}

TEST(Discovery, ATopologyFromAnotherRankIsCheckedBeforeUse) {
  const Topology sound = parseShorthand("cuda:2x2@2x100G,host:1");
  EXPECT_EQ(toJson(decodeTopology(wire::encode(sound), 5)), toJson(sound));
  const std::vector<std::function<void(Topology&)>> damages = {
      [](Topology& topology) { topology.ranks.push_back(topology.ranks.back()); },
      [](Topology& topology) { topology.ranks[4].host = 3; },
      [](Topology& topology) { topology.ranks[0].cluster = -1; },
      [](Topology& topology) { topology.ranks[1].nics = {2}; },
      [](Topology& topology) { topology.hosts.pop_back(); },
      [](Topology& topology) { topology.clusters.emplace_back(); }};
  for (const auto& damage : damages) {
    Topology topology = sound;
    damage(topology);
    EXPECT_TRUE(says(errorOf([&] { decodeTopology(wire::encode(topology), 5); }), "malformed"));
  }
}

}  // namespace
}  // namespace hetccl::test
