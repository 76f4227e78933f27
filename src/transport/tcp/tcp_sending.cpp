#include "transport/tcp/tcp_channel.hpp"

namespace hetccl::net {

constexpr size_t largestBatch = 1 * MiB;
constexpr size_t smallestStripe = 32 * KiB;

bool TcpChannel::push() {
  if (lanes_.empty()) addLanes(0, true);
  bool moved = connecting_ > 0 && connect();
  for (Lane& lane : lanes_) {
    if (lane.writing) moved |= write(lane);
  }
  // Credit that has arrived unread may save cutting a frame in two.
  if (lanes_[0].free() && outbox_.runsOutOfCredit()) {
    lanes_[0].ready |= POLLIN;
    moved |= read(lanes_[0]);
  }
  for (size_t total = 0; total < turn * lanes_.size();) {
    const size_t before = total;
    while (const size_t length = batchData()) total += length;
    batchSignals();
    for (Lane& lane : lanes_) moved |= startBatch(lane);
    if (total == before || !outbox_.hasMore()) break;
  }
  return moved;
}

bool TcpChannel::isBulk(const Piece& piece) const {
  if (piece.strict && piece.bytes > 0 && crossesNetwork_ && context_.settings.pacing) return true;
  return path_.sockets() > 1 && piece.bytes >= 2 * (path_.routes.size() > 1 ? smallestStripe : worthAMover);
}

void TcpChannel::widen() {
  for (size_t i = 0; i < path_.sockets(); ++i) {
    striper_.add(path_.routes[i % path_.routes.size()].share / static_cast<double>(path_.socketsPerRoute));
  }
  addLanes(path_.sockets(), true);
  mustWiden_ = true;
}

/// Adds one frame to a lane's batch if it can, and returns its length.
size_t TcpChannel::batchData() {
  if (!outbox_.hasMore() || !lanes_[0].socket) return 0;
  const Piece& piece = outbox_.current();
  const bool bulk = isBulk(piece);
  if (bulk && striper_.size() == 0) widen();
  auto slice = outbox_.peek();
  const size_t stripe = bulk ? striper_.next() : 0;
  Lane& lane = lanes_[bulk ? stripe + 1 : 0];
  // A bulk lane takes one frame at a time, so that each has its own pace and goes to the lane that is behind.
  if (!slice || !lane.free() || (bulk && (mustWiden_ || lane.batched > 0))) return 0;
  if (lane.batched > 0 && lane.out.left() >= largestBatch) return 0;

  slice->bytes = std::min(slice->bytes, largestBatch);
  if (bulk) {
    slice->bytes = striper_.cut(stripe, piece.bytes, slice->bytes, path_.movers > 0 ? worthAMover : smallestStripe);
    striper_.charge(stripe, slice->bytes);
    lane.socket.pace(piece.strict ? rate_ * striper_.share(stripe) : unlimited);
  }
  context_.tcpBytes.add(slice->bytes);
  batch(lane, outbox_.take(*slice), slice);
  return slice->length();
}

void TcpChannel::batchSignals() {
  while (lanes_[0].free()) {
    const auto frame = std::exchange(mustWiden_, false) ? Frame{{}, path_.sockets(), 0, Frame::Kind::widen}
                                                        : dueSignal(!outbox_.peek());
    if (!frame) return;
    batch(lanes_[0], *frame);
  }
}

void TcpChannel::batch(Lane& lane, const Frame& frame, const std::optional<Outbox::Slice>& payload) {
  if (lane.batched == 0) lane.out.aim(lane.socket.fd());
  Frame& header = (lane.batch[lane.batched++] = {frame, payload}).frame;
  if (&lane == &lanes_[0]) stamp(header);
  lane.out.add(std::as_writable_bytes(std::span(&header, 1)));
  if (payload) lane.out.add({payload->data, payload->bytes});
}

bool TcpChannel::startBatch(Lane& lane) {
  if (lane.writing || lane.batched == 0) return false;
  lane.writing = true;
  lane.ready |= POLLOUT;
  write(lane);
  return true;
}

bool TcpChannel::write(Lane& lane) {
  Transfer& out = lane.out;
  if (out.lent()) return false;
  bool moved = false;
  if (out.left() > 0 && out.outcome() != Transfer::Outcome::ended && (lane.ready & POLLOUT) != 0) {
    lane.ready &= ~POLLOUT;
    if (hasMovers(lane) && out.left() >= worthAMover) {
      shared_.movers.lend(out);
      return true;
    }
    const size_t before = out.left();
    out.attempt();
    moved = out.left() != before;
  }
  // The lane stays taken, but is still read: the peer may have sent its last data and left.
  if (out.outcome() == Transfer::Outcome::ended) noteEnd(out);
  if (out.left() > 0) return moved;
  for (const Outgoing& sent : std::span(lane.batch).first(std::exchange(lane.batched, 0))) {
    if (sent.payload) outbox_.finish(*sent.payload);
  }
  lane.writing = false;
  return true;
}

}  // namespace hetccl::net
