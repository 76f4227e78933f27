// What a link promises on every transport. tests/verbs runs these again over RDMA.

#include <gmock/gmock.h>

#include <future>

#include "transport/random_traffic.hpp"

namespace hetccl::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

TEST(Link, DeliversCallsHoweverTheEndsCutAndTimeThem) {
  for (const size_t eagerBytes : {size_t{0}, 2 * KiB, 1 * MiB}) {
    World world({.eagerBytes = eagerBytes});
    for (uint32_t seed = 1; seed <= (inSoftRoce() ? 1 : 4); ++seed) {
      exchangeAtRandom(world, world.slots(0), world.slots(1), seed + eagerBytes / KiB);
    }
  }
}

TEST(Link, ASmallSendEndsWithoutItsReceiver) {
  World world;
  world.greet(0, 1);
  fill(world.slots(0).first(1000), 7);
  const uint64_t sent = world.link(0, 1).send({world.slots(0).data(), 1000, call(1, 1000)});
  world.runUntil([&] { return world.link(0, 1).sent(sent); }, {0});
  fill(world.slots(0).first(1000), 8);

  const uint64_t received = world.link(1, 0).receive({world.slots(1).data(), 1000, call(1, 1000)});
  world.runUntil([&] { return world.link(1, 0).received(received); }, {1});
  EXPECT_TRUE(holds(world.slots(1).first(1000), 7));
}

TEST(Link, SendersStopAtTheAllowanceAndGoOnWithCredit) {
  constexpr size_t allowance = 8 * KiB;
  constexpr uint32_t calls = 1000;
  World world({.eagerBytes = 2 * allowance});
  world.link(1, 0).send({world.slots(1).data(), 1, call(0, 1), true});  // Never ends, so rank 1 keeps reading.
  fill(world.slots(0).first(calls * 8), 3);
  for (uint32_t i = 0; i < calls; ++i) world.link(0, 1).send({world.slots(0).data() + 8 * i, 8, call(i, 8)});
  world.runUntil([&] { return world.link(0, 1).sent(allowance / (64 + 8)); });
  world.runFor(50ms);
  EXPECT_FALSE(world.link(0, 1).sent(allowance / 64)) << "each call is charged, however small";

  for (uint32_t i = 0; i < calls; ++i) {
    world.link(1, 0).receive({world.slots(1).data() + 8 * i, 8, call(i, 8)});
    world.runUntil([&] { return world.link(1, 0).received(i + 1); });
  }
  EXPECT_TRUE(holds(world.slots(1).first(calls * 8), 3));
  EXPECT_GE(world.network(0).counters().creditWait, 50ms);
}

TEST(Link, NoByteOfAStrictPieceLeavesBeforeItsReceive) {
  World world;
  world.greet(0, 1);
  const uint64_t sent = world.link(0, 1).send({world.slots(0).data(), 100, call(1, 100), true});
  world.runFor(50ms);
  const auto bytesSent = [&] { return world.network(0).counters().tcpBytes + world.network(0).counters().verbsBytes; };
  EXPECT_EQ(bytesSent(), 0);

  world.link(1, 0).receive({world.slots(1).data(), 100, call(1, 100), true});
  world.runUntil([&] { return world.link(0, 1).sent(sent); });
  EXPECT_EQ(bytesSent(), 100);
  EXPECT_EQ(world.network(1).counters().peakGrantedBytes, 100);
  world.network(0).resetCounters();
  EXPECT_EQ(bytesSent(), 0);
}

TEST(Link, TheTwoKindsOfTrafficDoNotWaitForEachOther) {
  World world;
  world.link(0, 1).send({world.slots(0).data(), 4 * MiB, call(0, 4 * MiB)});
  RandomTraffic other(world, 0, 1, world.slots(0).last(MiB), world.slots(1).last(MiB), 5, Traffic::pointToPoint);
  world.runUntil([&] { return other.step(); });
  EXPECT_TRUE(other.arrivedIntact());
  EXPECT_FALSE(world.link(0, 1).sent(1));
}

TEST(Link, DifferentCallsAreAnErrorBeforeAnyByteLands) {
  struct Side {
    size_t bytes;
    bool strict;
  };
  const std::vector<std::pair<Side, Side>> cases = {{{100, false}, {200, false}},   {{MiB, false}, {100, false}},
                                                    {{MiB, true}, {100, false}},    {{100, false}, {MiB, true}},
                                                    {{MiB, true}, {2 * MiB, true}}, {{0, false}, {MiB, false}},
                                                    {{MiB, true}, {0, false}},      {{MiB, false}, {0, false}}};
  for (const size_t eagerBytes : {size_t{0}, 1 * MiB}) {
    for (const auto& [sender, receiver] : cases) {
      World world({.eagerBytes = eagerBytes});
      fill(world.slots(1).first(4 * KiB), 9);
      world.link(0, 1).send({world.slots(0).data(), sender.bytes, call(4, sender.bytes), sender.strict});
      world.link(1, 0).receive({world.slots(1).data(), receiver.bytes, call(4, receiver.bytes), receiver.strict});
      EXPECT_THAT(world.runIntoError(),
                  AllOf(HasSubstr("allreduce #4"), HasSubstr(fmt::format("node0, host) passed count {}", sender.bytes)),
                        HasSubstr(fmt::format("node1, host) passed count {}", receiver.bytes))));
      EXPECT_TRUE(holds(world.slots(1).first(4 * KiB), 9));
    }
  }
}

TEST(Link, ADifferentCallIsAlsoFoundInWhatArrivedEarly) {
  World world;
  world.link(0, 1).send({world.slots(0).data(), 100, call(1, 100)});
  world.link(1, 0).send({world.slots(1).data(), 1, call(0, 1), true});
  world.runUntil([&] { return world.link(0, 1).sent(1); });
  world.runFor(20ms);
  world.link(1, 0).receive({world.slots(1).data(), 100, call(2, 100)});
  EXPECT_THAT(world.runIntoError({1}), AllOf(HasSubstr("allreduce #1"), HasSubstr("allreduce #2")));
}

TEST(Link, WhatWasSentArrivesAfterItsSenderHasLeft) {
  const size_t bytes = inSoftRoce() ? 4 * KiB : 200 * KiB;  // As much as can be sent eagerly.
  World world;
  world.greet(0, 1);
  world.link(1, 0).send({nullptr, 0, call(0, 0)});  // Never read, which makes a careless close reset the connection.
  world.runUntil([&] { return world.link(1, 0).sent(1); }, {1});
  fill(world.slots(0).first(bytes), 2);
  const uint64_t sent = world.link(0, 1).send({world.slots(0).data(), bytes, call(1, bytes)});
  world.runUntil([&] { return world.link(0, 1).sent(sent); }, {0});
  auto leaving = std::async(std::launch::async, [&] { world.destroy(0); });
  leaving.wait_for(100ms);

  const uint64_t received = world.link(1, 0).receive({world.slots(1).data(), bytes, call(1, bytes)});
  world.runUntil([&] { return world.link(1, 0).received(received); }, {1});
  EXPECT_TRUE(holds(world.slots(1).first(bytes), 2));
}

TEST(Link, APeerThatHasLeftIsAnErrorOnlyForWhatNeedsIt) {
  World world({.size = 3});
  world.greet(0, 1);
  world.destroy(1);
  world.greet(0, 2);
  world.link(0, 1).receive({world.slots(0).data(), 10, call(1, 10)});
  EXPECT_THAT(world.runIntoError({0}), HasSubstr("allreduce #1: lost rank 1 (node1, host)"));
  world.link(2, 1).send({world.slots(2).data(), MiB, call(1, MiB)});
  EXPECT_THAT(world.runIntoError({2}), HasSubstr("lost rank 1 (node1, host): it has destroyed its communicator"));
}

TEST(Link, NothingLandsAfterTheNetworkIsAbandoned) {
  World world({.settings = [](Rank, Settings& settings) { settings.tcpSockets = 3; }});
  fill(world.slots(0).first(8 * MiB), 1);
  for (size_t at = 0; at < 8 * MiB; at += MiB) {
    world.link(0, 1).send({world.slots(0).data() + at, MiB, call(0, 8 * MiB)});
    world.link(1, 0).receive({world.slots(1).data() + at, MiB, call(0, 8 * MiB)});
  }
  world.runUntil([&] { return world.link(1, 0).received(1); });
  world.network(1).abandon();
  fill(world.slots(1).first(8 * MiB), 2);
  world.runFor(100ms);
  EXPECT_TRUE(holds(world.slots(1).first(8 * MiB), 2));
}

TEST(Link, WaitingEndsWhenDataComes) {
  World world;
  world.greet(0, 1);
  const uint64_t received = world.link(1, 0).receive({world.slots(1).data(), 8, call(1, 8)});
  auto sending = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(100ms);
    const uint64_t sent = world.link(0, 1).send({world.slots(0).data(), 8, call(1, 8)});
    world.runUntil([&] { return world.link(0, 1).sent(sent); }, {0});
  });
  const auto start = Clock::now();
  int rounds = 0;
  for (; !world.link(1, 0).received(received); ++rounds) {
    if (!world.network(1).progress()) world.network(1).wait(100s);
  }
  EXPECT_LT(Clock::now() - start, 50s);
  EXPECT_LT(rounds, 20) << "it should have slept";
}

}  // namespace
}  // namespace hetccl::test
