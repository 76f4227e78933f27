#include <gmock/gmock.h>

#include "transport/random_traffic.hpp"
#include "transport/tcp/tcp_path.hpp"

namespace hetccl::test {
namespace {

using testing::HasSubstr;

/// Gives every host a NIC of each speed, on a network of its own.
void addLoopbackNics(Topology& topology, const std::vector<double>& speeds) {
  for (Rank rank = 0; rank < topology.size(); ++rank) {
    for (int i = 0; i < std::ssize(speeds); ++i) {
      const std::string address = fmt::format("127.0.{}.{}/24", i + 1, rank + 1);
      topology.hosts[rank].nics.push_back({fmt::format("eth{}", i), "", {address}, std::to_string(i), speeds[i]});
      topology.ranks[rank].nics.push_back(i);
    }
  }
}

TEST(Tcp, SeveralSocketsAndThreadsDeliverTheSameStream) {
  World world({.settings = [](Rank, Settings& settings) { settings.tcpSockets = 3; }});
  EXPECT_THAT(world.network(0).describePath(1), HasSubstr("3 sockets and 3 threads"));
  for (uint32_t seed = 1; seed <= 6; ++seed) exchangeAtRandom(world, world.slots(0), world.slots(1), seed);
}

TEST(Tcp, UnequalRailsDeliverTheSameStream) {
  World world({.topology = [](Topology& topology) { addLoopbackNics(topology, {1e8, 3e8}); }});
  EXPECT_THAT(world.network(1).describePath(0), HasSubstr("tcp over eth1 -> eth1 (75%), eth0 -> eth0 (25%)"));
  for (uint32_t seed = 1; seed <= 6; ++seed) exchangeAtRandom(world, world.slots(0), world.slots(1), seed);
}

TEST(Tcp, AFirstSmallSendNeedsNoCallByItsReceiver) {
  World world;
  for (const Rank from : {0, 1}) {
    Link& link = world.link(from, 1 - from, static_cast<Traffic>(from));
    link.send({world.slots(from).data(), 8, call(0, 8)});
    world.runUntil([&] { return link.sent(1); }, {from});
    EXPECT_EQ(world.network(from).counters().tcpBytes, 8);
  }
}

TEST(Tcp, ManyCallsThatAreReadyTogetherArriveWhole) {
  World world;
  world.greet(1, 0);
  constexpr uint32_t calls = 300;
  const auto bytesOf = [](uint32_t i) -> size_t { return i % 7 == 0 ? 0 : i * i * 37 % 70'000; };
  size_t total = 0;
  for (uint32_t i = 0; i < calls; total += bytesOf(i++)) {
    world.link(0, 1).send({world.slots(0).data() + total, bytesOf(i), call(i, bytesOf(i))});
    world.link(1, 0).receive({world.slots(1).data() + total, bytesOf(i), call(i, bytesOf(i))});
  }
  ASSERT_LE(total, World::slotBytes);
  fill(world.slots(0).first(total), 4);
  world.runFor(std::chrono::milliseconds(20), {1});
  world.runFor(std::chrono::milliseconds(20), {0});  // Its socket fills up in the middle of a batch.
  world.runUntil([&] { return world.link(0, 1).sent(calls) && world.link(1, 0).received(calls); });
  EXPECT_TRUE(holds(world.slots(1).first(total), 4));
}

TEST(Tcp, ThreadsNeedBothSpareCoresAndAFastNic) {
  const auto movers = [](int cores, double speed, bool crowded) {
    Topology topology{{{0}, {1}}, {{"a", cores, {}, crowded}, {"b", cores, {}, crowded}}, {{"host"}}};
    addLoopbackNics(topology, {speed});
    return net::chooseTcpPath(topology, {}, 0, 1).movers;
  };
  EXPECT_GE(movers(16, 12.5e9, false), 4);
  EXPECT_EQ(movers(2, 12.5e9, false), 0);
  EXPECT_EQ(movers(16, 1.25e9, false), 0);
  EXPECT_EQ(movers(16, 12.5e9, true), 0);
}

TEST(Tcp, IsUsedUnaskedWithoutRdmaAndSaysWhy) {
  EXPECT_THAT(World().network(0).describePath(1), HasSubstr("no RDMA: rank 0 has no active RDMA port"));
}

TEST(Tcp, TakesOverFromAnRdmaPortThatDoesNotOpen) {
  World world({.topology = [](Topology& topology) {
    addLoopbackNics(topology, {1e9});
    for (Host& host : topology.hosts) host.nics[0].rdmaPort = "absent_0:1";
  }});
  EXPECT_THAT(world.network(0).describePath(1), HasSubstr("libibverbs does not find absent_0:1"));
  exchangeAtRandom(world, world.slots(0), world.slots(1), 1);
}

TEST(Tcp, LeavingItOutWhereNothingElseReachesFailsAtCreation) {
  const auto create = [] { World({.settings = [](Rank, Settings& settings) { settings.transports.tcp = false; }}); };
  EXPECT_THAT(create, testing::ThrowsMessage<Error>(HasSubstr("HETCCL_TRANSPORT leaves no way from rank")));
}

}  // namespace
}  // namespace hetccl::test
