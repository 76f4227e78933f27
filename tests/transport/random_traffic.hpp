#pragma once

#include <gtest/gtest.h>

#include <random>

#include "transport/world.hpp"

namespace hetccl::test {

/// Random calls in one direction of a link. The two ends cut them differently, and post at random moments.
class RandomTraffic {
public:
  RandomTraffic(World& world, Rank from, Rank to, std::span<std::byte> source, std::span<std::byte> target,
                uint32_t seed, Traffic traffic = Traffic::collective)
      : sender_(world.link(from, to, traffic)), receiver_(world.link(to, from, traffic)), random_(seed), seed_(seed) {
    size_t used = 0;
    for (uint32_t sequence = 0; sequence < 150; ++sequence) {
      const size_t bytes = std::min(source.size() - used, random_() % (size_t{1} << random_() % 22));
      const Piece whole{nullptr, bytes, call(seed << 8 | sequence, bytes), random_() % 3 == 0};
      if (bytes == 0 || random_() % 4 == 0) {
        sends_.push_back({nullptr, 0, whole.signature});
        receives_.push_back(sends_.back());
      }
      cut(whole, source.data() + used, sends_);
      cut(whole, target.data() + used, receives_);
      used += bytes;
    }
    fill(source.first(used), seed);
    target_ = target.first(used);
  }

  /// Posts a little more, and says whether all is over.
  bool step() {
    for (auto burst = random_() % 8; burst < 3 && !sends_.empty(); ++burst, sends_.pop_front()) {
      lastSend_ = sender_.send(sends_.front());
    }
    for (auto burst = random_() % 8; burst < 3 && !receives_.empty(); ++burst, receives_.pop_front()) {
      lastReceive_ = receiver_.receive(receives_.front());
    }
    return sends_.empty() && receives_.empty() && sender_.sent(lastSend_) && receiver_.received(lastReceive_);
  }

  bool arrivedIntact() const { return holds(target_, seed_); }

private:
  void cut(Piece rest, std::byte* data, std::deque<Piece>& pieces) {
    while (rest.bytes > 0) {
      const size_t bytes = random_() % 2 == 0 ? rest.bytes : 1 + random_() % rest.bytes;
      pieces.push_back({data, bytes, rest.signature, rest.strict});
      data += bytes;
      rest.bytes -= bytes;
    }
  }

  Link& sender_;
  Link& receiver_;
  std::mt19937 random_;
  uint32_t seed_;
  std::span<std::byte> target_;
  std::deque<Piece> sends_;
  std::deque<Piece> receives_;
  uint64_t lastSend_ = 0;
  uint64_t lastReceive_ = 0;
};

/// Both ways at once, between the halves of each rank's memory.
inline void exchangeAtRandom(World& world, std::span<std::byte> first, std::span<std::byte> second, uint32_t seed) {
  const size_t half = first.size() / 2;
  RandomTraffic out(world, 0, 1, first.first(half), second.last(half), 2 * seed);
  RandomTraffic back(world, 1, 0, second.first(half), first.last(half), 2 * seed + 1);
  world.runUntil([&] { return static_cast<int>(out.step()) + static_cast<int>(back.step()) == 2; });
  EXPECT_TRUE(out.arrivedIntact()) << "seed " << seed;
  EXPECT_TRUE(back.arrivedIntact()) << "seed " << seed;
}

}  // namespace hetccl::test
