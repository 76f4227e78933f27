#include "transport/tcp/tcp_channel.hpp"

#include <cstring>
#include <system_error>

namespace hetccl::net {
namespace {

constexpr size_t largestBatch = 1 * MiB;
constexpr size_t smallestStripe = 32 * KiB;
constexpr size_t worthAMover = 128 * KiB;  // Its copy takes far longer than the hand-over.
constexpr size_t turn = 256 * KiB;         // After this much, the other direction and the other links get a turn.

}  // namespace

TcpChannel::TcpChannel(Context& context, TcpShared& shared, Rank peer, Traffic traffic)
    : Channel(context, peer, traffic),
      shared_(shared),
      path_(chooseTcpPath(context.topology, context.settings, ends_.self, peer)) {}

void TcpChannel::addLanes(size_t bulkLanes, bool dialing) {
  const std::lock_guard lock(mutex_);
  while (lanes_.size() <= bulkLanes) {
    const size_t index = lanes_.size();
    const TcpPath::Route& route = path_.routes[index == 0 ? 0 : (index - 1) % path_.routes.size()];
    lanes_.emplace_back();
    ++connecting_;
    if (dialing) dial(index, route.from, route.to);
  }
  if (bulkLanes > 0) shared_.movers.hire(path_.movers);
}

bool TcpChannel::connect() {
  bool moved = false;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    if (lanes_[index].socket) continue;
    Descriptor connection = answer(index);
    if (!connection) continue;
    const std::lock_guard lock(mutex_);
    lanes_[index].socket = TcpSocket(std::move(connection));
    --connecting_;
    moved = true;
    if (index == 0 && lanes_[0].socket.isLoopback()) {
      crossesNetwork_ = false;
      inbox_.holdStrictPieces(false);
    }
  }
  return moved;
}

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

void TcpChannel::watch(PollSet& set, bool /*sleeping*/) {
  using namespace std::chrono_literals;
  if (connecting_ > 0) set.wakeWithin(connectionPoll);
  for (Lane& lane : lanes_) {
    const bool lentOut = lane.out.lent();
    if (lane.reading || lentOut || (lane.writing && lane.out.left() == 0)) set.wakeWithin(20us);
    const bool in = lane.socket && !lane.ended && !lane.reading;
    const bool out = lane.writing && !lentOut && lane.out.outcome() != Transfer::Outcome::ended;
    if (in || out) set.add(lane.socket.fd(), static_cast<short>((in ? POLLIN : 0) | (out ? POLLOUT : 0)), lane.ready);
  }
}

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

void TcpChannel::noteEnd(const Transfer& transfer) {
  if (peerGone()) return;
  notePeerGone(transfer.error() == 0 ? "it closed the connection" : std::generic_category().message(transfer.error()));
}

bool TcpChannel::hasUnfinishedBusiness() const { return std::ranges::any_of(lanes_, &Lane::reading); }

bool TcpChannel::drained() {
  size_t busy = 0;  // Every socket is emptied each time, or two ranks that close together could wait for each other.
  for (const Lane& lane : lanes_) busy += lane.socket && !lane.socket.drained() ? 1 : 0;
  return busy == 0;
}

uint64_t TcpChannel::sumOverSockets(uint64_t (TcpSocket::*count)() const) const {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (const Lane& lane : lanes_) total += lane.socket ? (lane.socket.*count)() : 0;
  return total;
}

}  // namespace hetccl::net
