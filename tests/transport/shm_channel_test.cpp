#include "transport/shm_channel.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

namespace hetccl {
namespace {

/// Both ends of a channel between host ranks, on one thread.
struct ShmPair {
  static constexpr size_t capacity = 16 * KiB;
  static constexpr size_t shuttle = 2 * KiB;

  ShmChannel::Ring ring(int from) { return {&headers[from], slots[from].data()}; }

  std::vector<ShmHeader> headers = std::vector<ShmHeader>(2);
  std::vector<std::vector<std::byte>> slots{2, std::vector<std::byte>(capacity + Staging::shuttles * shuttle)};
  std::array<ShmChannel, 2> ends{
      {{ring(0), ring(1), capacity, shuttle, true, false}, {ring(1), ring(0), capacity, shuttle, true, false}}};
};

TEST(ShmChannel, NoMessageOverwritesAnotherInAnyTraffic) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    ShmPair pair;
    std::array<std::deque<std::pair<size_t, std::byte>>, 2> underWay;  // By sender.
    for (int turn = 0; turn < 20'000; ++turn) {
      const int end = random() % 20 < seed ? 0 : 1;
      ShmChannel& channel = pair.ends[end];
      auto& incoming = underWay[1 - end];
      if (random() % 2 == 0) {
        const size_t bytes = random() % (size_t{8} << random() % 10);
        const auto filler = static_cast<std::byte>(turn);
        if (!channel.canReserve(0, bytes)) {
          ASSERT_FALSE(underWay[end].empty());
          continue;
        }
        std::fill_n(channel.reserve(bytes), bytes, filler);
        channel.publish({}, bytes);
        underWay[end].emplace_back(bytes, filler);
      } else if (!incoming.empty()) {
        const auto [bytes, filler] = incoming.front();
        incoming.pop_front();
        ASSERT_TRUE(channel.peek(bytes) != nullptr && channel.holds(*channel.peek(bytes), bytes));
        const std::byte* data = channel.take(bytes);
        ASSERT_EQ(std::count(data, data + bytes, filler), bytes) << "seed " << seed << ", turn " << turn;
        channel.release();
      }
    }
  }
}

TEST(ShmChannel, AnAnswerGoesInTheSlotThatWasJustRead) {
  ShmPair pair;
  ASSERT_TRUE(pair.ends[0].canReserve(0, KiB));
  const std::byte* slot = pair.ends[0].reserve(KiB);
  pair.ends[0].publish({}, KiB);
  ASSERT_TRUE(pair.ends[1].canReserve(0, KiB));
  EXPECT_EQ(pair.ends[1].take(KiB), slot);
  EXPECT_EQ(pair.ends[1].reserve(KiB), slot);
}

}  // namespace
}  // namespace hetccl
