#include "control/ranks.hpp"
#include "topology/file.hpp"
#include "transport/world.hpp"

namespace hetccl::test {
namespace {

TEST(Exit, WhatWasSentArrivesThoughItsSenderEndsWithoutDestroying) {
  constexpr size_t bytes = 250 * KiB;  // Eager, and more than a new socket's window.
  const SharedCount stage;
  inProcesses(2, [&](Rank rank) {
    const Settings settings = onLoopback();
    const Topology topology = parseShorthand("host:2x1");
    const auto device = Device::open(settings);
    Member member(settings);
    Network network(member.control, topology, settings, *device, {.eagerBytes = MiB});
    Link& link = network.link(1 - rank, Traffic::collective);
    std::vector<std::byte> data(bytes);
    const auto runUntil = [&](bool (Link::*complete)(uint64_t) const) {
      EXPECT_TRUE(eventually([&] {
        network.progress();
        return (link.*complete)(1);
      }));
    };
    if (rank == 0) {
      fill(data, 5);
      link.send({data.data(), bytes, call(0, bytes)});
      runUntil(&Link::sent);
      stage.barrier(2);
      std::exit(0);
    }
    // The sender never reads this, so closing its socket resets the connection.
    ASSERT_TRUE(stage.reaches(1));
    link.send({nullptr, 0, call(0, 0)});
    runUntil(&Link::sent);
    stage.add();
    std::this_thread::sleep_for(500ms);
    link.receive({data.data(), bytes, call(0, bytes)});
    runUntil(&Link::received);
    EXPECT_TRUE(holds(data, 5));
  });
}

}  // namespace
}  // namespace hetccl::test
