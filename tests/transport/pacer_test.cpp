#include "transport/credit/pacer.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "transport/world.hpp"

namespace hetccl::net {
namespace {

using namespace std::chrono_literals;

/// A receiver whose senders are played by the test, on a clock of its own.
class Receiver {
public:
  struct Sender {
    explicit Sender(const Topology& topology) : inbox({topology, 0, 0}, 0) { inbox.holdStrictPieces(true); }
    void announce() { inbox.hear({.wanted = inbox.pieces().end()}); }
    void deliver(size_t bytes) {
      if (inbox.inFlight() > 0) inbox.written(1, std::min(bytes, inbox.inFlight()));
    }

    Inbox inbox;
    uint64_t losses = 0;
    Flow flow{inbox, [this] { return losses; }};
  };

  Sender& expect(size_t bytes) {
    Sender& sender = senders.emplace_back(topology_);
    pacer.join(sender.flow);
    sender.inbox.post({nullptr, bytes, test::call(1, bytes), true});
    return sender;
  }

  void tick() {
    now_ = std::max(now_, Clock::now()) + 1ms;
    pacer.measure(now_);
    pacer.grant(now_);
  }

  Pacer pacer;
  std::deque<Sender> senders;

private:
  Topology topology_;
  Clock::time_point now_;
};

TEST(Pacer, KeepsWithinTheWindowAndServesEverySender) {
  Receiver receiver;
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) receiver.expect(1 + random() % MiB).announce();
  for (int round = 0; !receiver.pacer.idle(); ++round) {
    ASSERT_LT(round, 100'000);
    const size_t window = receiver.pacer.window();
    receiver.tick();
    size_t bytes = 0;
    size_t senders = 0;
    for (auto& sender : receiver.senders) {
      bytes += sender.inbox.inFlight();
      senders += sender.inbox.inFlight() > 0 ? 1 : 0;
      sender.deliver(1 + random() % (32 * KiB));
    }
    ASSERT_LE(bytes, std::max(window, receiver.pacer.window()));
    ASSERT_LE(senders, Pacer::mostSenders);
  }
  for (auto& sender : receiver.senders) EXPECT_EQ(sender.inbox.pieces().completed(), 1);
}

TEST(Pacer, GrantsNothingThatIsNotAnnounced) {
  Receiver receiver;
  for (int i = 0; i < 100; ++i) receiver.expect(64 * MiB);
  auto& punctual = receiver.expect(64 * KiB);
  punctual.announce();
  receiver.tick();
  EXPECT_EQ(receiver.senders.front().inbox.inFlight(), 0);
  EXPECT_GT(punctual.inbox.inFlight(), 0);
}

TEST(Pacer, ASenderThatFallsSilentGivesUpTheWindow) {
  Receiver receiver;
  receiver.expect(64 * MiB).announce();
  receiver.tick();
  auto& other = receiver.expect(MiB);
  other.announce();
  for (auto time = 0ms; time < 2 * Pacer::patience; time += 1ms) {
    receiver.tick();
    other.deliver(64 * KiB);
  }
  EXPECT_EQ(other.inbox.pieces().completed(), 1);
}

TEST(Pacer, SharesTheMeasuredRateInProportionToWhatIsLeft) {
  Receiver receiver;
  auto& small = receiver.expect(100 * MiB);
  auto& large = receiver.expect(300 * MiB);
  small.announce();
  large.announce();
  receiver.tick();
  EXPECT_EQ(large.flow.rate, unlimited);
  for (int millisecond = 0; millisecond < 5000 && large.flow.rate == unlimited; ++millisecond) {
    small.deliver(2500);
    large.deliver(7500);
    ++large.losses;
    receiver.tick();
  }
  EXPECT_NEAR(small.flow.rate, 2.5e6, 0.1e6);
  EXPECT_NEAR(large.flow.rate, 7.5e6, 0.3e6);
}

/// Runs for `seconds` behind a port that drops what it cannot carry. Returns the mean pace of the last half.
double meanPace(DeliveryRate& rate, double capacity, int seconds, uint64_t strayLosses = 0) {
  constexpr int samplesPerSecond = 40;
  std::mt19937 random(seconds);
  std::normal_distribution<double> jitter(1, 0.01);
  double sum = 0;
  for (int sample = 0; sample < seconds * samplesPerSecond; ++sample) {
    const uint64_t losses = strayLosses + (rate.pace() > 1.02 * capacity ? 10 : 0);
    rate.add(std::min(rate.pace(), capacity) * jitter(random) / samplesPerSecond, Seconds(1) / samplesPerSecond,
             losses);
    if (2 * sample >= seconds * samplesPerSecond) sum += rate.pace();
  }
  return 2 * sum / (seconds * samplesPerSecond);
}

TEST(DeliveryRate, FindsAndFollowsTheCapacity) {
  DeliveryRate rate;
  EXPECT_NEAR(meanPace(rate, 1e7, 2) / 1e7, 1, 0.03);
  EXPECT_NEAR(meanPace(rate, 1e7, 100) / 1e7, 1, 0.02);
  EXPECT_NEAR(meanPace(rate, 2e6, 2) / 2e6, 1, 0.03);
  EXPECT_NEAR(meanPace(rate, 1e9, 24) / 1e9, 1, 0.03);
}

TEST(DeliveryRate, IsNotWornDownByLossThatIsNotCongestion) {
  DeliveryRate rate;
  EXPECT_NEAR(meanPace(rate, 1e8, 300, 5) / 1e8, 1, 0.03);
}

}  // namespace
}  // namespace hetccl::net
