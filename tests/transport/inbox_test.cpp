#include "transport/credit/inbox.hpp"

#include <gmock/gmock.h>

#include <random>

#include "transport/world.hpp"

namespace hetccl::net {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t testAllowance = 1024;
constexpr Offset firstByte = PieceQueue::callCharge;

struct InboxTest : testing::Test {
  /// Hands a frame over, as a transport does.
  void arrive(Frame frame) {
    inbox.hear(frame);
    if (frame.kind == Frame::Kind::data) inbox.copyIn(frame, std::span(payload).first(frame.bytes));
  }

  const Topology topology{{{0, 0, "host"}, {0, 0, "host"}}, {{"node"}}, {{"host"}}};
  const Signature signature = test::call(1, 100);
  Inbox inbox{{topology, 0, 1}, testAllowance};
  std::vector<std::byte> payload = std::vector<std::byte>(4 * testAllowance, std::byte{1});
  std::vector<std::byte> memory = std::vector<std::byte>(100);
};

TEST_F(InboxTest, EarlyBytesMayArriveInAnyOrder) {
  for (const Offset offset : {60, 0, 80, 20, 40}) {
    std::ranges::fill(payload, static_cast<std::byte>(offset));
    arrive({signature, firstByte + offset, 20, Frame::Kind::data});
  }
  inbox.post({memory.data(), 30, signature});
  inbox.catchUp();
  EXPECT_EQ(inbox.pieces().completed(), 1);
  inbox.post({memory.data() + 30, 70, signature});
  inbox.catchUp();
  EXPECT_EQ(inbox.pieces().completed(), 2);
  for (size_t i = 0; i < memory.size(); ++i) EXPECT_EQ(memory[i], static_cast<std::byte>(roundDown(i, 20)));
}

TEST_F(InboxTest, BytesBeyondTheCreditAreAnError) {
  for (const Offset offset : {Offset{testAllowance}, ~Offset{0}}) {
    EXPECT_THAT(
        [&] {
          arrive({signature, offset, 2, Frame::Kind::data});
        },
        ThrowsMessage<Error>(HasSubstr("rank 1 (node, host) sent more than its credit allows")));
  }
}

TEST_F(InboxTest, BytesThatArriveTwiceAreAnError) {
  inbox.post({memory.data(), 100, signature});
  const auto sixty = [&] { arrive({signature, firstByte, 60, Frame::Kind::data}); };
  sixty();
  EXPECT_THAT(sixty, ThrowsMessage<Error>(HasSubstr("the same bytes twice")));
}

TEST_F(InboxTest, RandomFramesEndInErrorsAtWorst) {
  std::mt19937 random(1);
  int errors = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Inbox fresh({topology, 0, 1}, random() % 2 == 0 ? testAllowance : 0);
    try {
      for (int step = 0; step < 20; ++step) {
        if (random() % 3 == 0) fresh.post({memory.data(), random() % 2 * memory.size(), signature});
        fresh.catchUp();
        Frame frame{signature, random() % 600, static_cast<uint32_t>(random() % 2 * (random() % 200)),
                    static_cast<Frame::Kind>(random() % 4), random()};
        fresh.hear(frame);
        if (frame.kind == Frame::Kind::data) fresh.copyIn(frame, std::span(payload).first(frame.bytes));
        ASSERT_LE(fresh.pieces().completed(), fresh.pieces().posted());
      }
    } catch (const Error&) {
      ++errors;
    }
  }
  EXPECT_GT(errors, 1000);
}

}  // namespace
}  // namespace hetccl::net
