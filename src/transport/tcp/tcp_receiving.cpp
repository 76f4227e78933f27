#include <cstring>

#include "transport/tcp/tcp_channel.hpp"

namespace hetccl::net {

bool TcpChannel::pull() {
  bool moved = false;
  for (size_t index = 0; index < lanes_.size(); ++index) moved |= read(lanes_[index]);  // NOLINT: reading adds lanes.
  return moved;
}

bool TcpChannel::read(Lane& lane) {
  if (lane.in.lent()) return false;
  bool moved = lane.reading && finishRead(lane);
  for (size_t total = 0; total < turn && !lane.ended && (lane.ready & POLLIN) != 0; total += lane.in.moved()) {
    lane.ready &= ~POLLIN;
    lane.reading = true;
    lane.place = lane.inPayload() ? inbox_.place(lane.incoming) : Inbox::Place{};
    lane.in.aim(lane.socket.fd());
    lane.in.add(lane.place.memory);
    // The stash is ours alone: a piece may be posted over it at any time.
    if (hasMovers(lane) && lane.place.ticket != 0 && lane.place.memory.size() >= worthAMover / 2) {
      shared_.movers.lend(lane.in);
      return true;
    }
    // What is too long for one read is better read into its place than copied there.
    const bool small = inbox_.expected() < lane.place.memory.size() + shared_.scratch.size();
    lane.in.add(std::span(shared_.scratch).first(small ? shared_.scratch.size() : 8 * sizeof(Frame)));
    lane.in.attempt();
    moved |= finishRead(lane);
  }
  return moved;
}

bool TcpChannel::finishRead(Lane& lane) {
  lane.reading = false;
  const size_t placed = std::min(lane.in.moved(), lane.place.memory.size());
  inbox_.landed(lane.incoming, lane.place, placed);
  parse(lane, std::span(shared_.scratch).first(lane.in.moved() - placed));
  if (lane.in.outcome() == Transfer::Outcome::whole) lane.ready |= POLLIN;
  if (lane.in.outcome() == Transfer::Outcome::ended) {
    lane.ended = true;
    noteEnd(lane.in);
  }
  return lane.in.moved() > 0;
}

void TcpChannel::parse(Lane& lane, std::span<const std::byte> bytes) {
  for (;;) {
    if (lane.inPayload() && lane.incoming.bytes == 0) lane.headerBytes = 0;
    if (bytes.empty()) return;
    const size_t count =
        std::min(bytes.size(), lane.inPayload() ? lane.incoming.bytes : sizeof(Frame) - lane.headerBytes);
    if (lane.inPayload()) {
      inbox_.copyIn(lane.incoming, bytes.first(count));
    } else {
      std::memcpy(reinterpret_cast<std::byte*>(&lane.incoming) + lane.headerBytes, bytes.data(), count);
      lane.headerBytes += count;
      if (lane.inPayload()) takeHeader(lane.incoming);
    }
    bytes = bytes.subspan(count);
  }
}

void TcpChannel::takeHeader(const Frame& frame) {
  if (frame.kind > Frame::Kind::widen || (frame.kind != Frame::Kind::data && frame.bytes != 0) ||
      (frame.kind == Frame::Kind::widen && frame.offset > TcpPath::maxSockets)) {
    throw ends_.violation("a malformed frame");
  }
  hear(frame);
  if (frame.kind == Frame::Kind::widen) addLanes(frame.offset, false);
  if (frame.rate > 0 && frame.rate != rate_) {
    rate_ = frame.rate;
    for (size_t i = 0; i < striper_.size(); ++i) {
      if (lanes_[i + 1].socket) lanes_[i + 1].socket.pace(rate_ * striper_.share(i));
    }
  }
}

}  // namespace hetccl::net
