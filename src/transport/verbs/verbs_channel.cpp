#include "transport/verbs/verbs_channel.hpp"

#include <cstring>

namespace hetccl::net {
namespace {

constexpr size_t eagerMessages = 4;  // Beyond so many, copying a piece twice costs more than waiting for its room.
constexpr size_t smallestWrite = 64 * KiB;
constexpr size_t largestWrite = 8 * MiB;
constexpr uint32_t pollsPerSocketCheck = 4096;

}  // namespace

bool VerbsChannel::reaches(const std::byte* data, size_t bytes, bool /*hostMemory*/) const {
  return fabric_.regions().find(data, bytes).has_value();
}

Regions::Keys VerbsChannel::keysOf(const Piece& piece) const {
  if (const auto keys = fabric_.regions().find(piece.data, piece.bytes)) return *keys;
  throw Error(hetcclInvalidUsage, "{}: a buffer was deregistered while it was in use", piece.signature.name());
}

bool VerbsChannel::push() {
  if (stage_ != Stage::open) return connect();
  if (peerGone()) return false;
  bool moved = sendRooms();
  while (sendData()) moved = true;
  if (!lanes_[0].canSend()) return moved;
  // The next piece may lack only a room, so whatever is left counts as blocked.
  const auto signal = dueSignal(true);
  if (signal) sendFrame(*signal);
  return moved || signal;
}

void VerbsChannel::sendFrame(Frame frame) {
  stamp(frame);
  std::memcpy(lanes_[0].draft().data(), &frame, sizeof frame);
  lanes_[0].sendDraft(sizeof frame + frame.bytes);
}

bool VerbsChannel::sendRooms() {
  const PieceQueue& pieces = inbox_.pieces();
  offered_ = std::max(offered_, pieces.completed());
  bool moved = false;
  while (offered_ < pieces.posted() && lanes_[0].canSend()) {
    uint32_t bytes = 0;
    while (offered_ < pieces.posted() && bytes + sizeof(Room) <= payload().size()) {
      const auto& piece = pieces[++offered_];
      if (piece.bytes == 0 || piece.pending == 0) continue;
      const auto address = reinterpret_cast<uintptr_t>(piece.data);
      const Room room{piece.signature, piece.begin, piece.end, address, offered_, keysOf(piece).remote};
      std::memcpy(payload().data() + bytes, &room, sizeof room);
      bytes += sizeof room;
    }
    if (bytes > 0) sendFrame({{}, 0, bytes, Frame::Kind::rooms});
    moved = true;
  }
  return moved;
}

bool VerbsChannel::sendData() {
  const auto slice = outbox_.peek();
  if (!slice) return false;
  while (!rooms_.empty() && rooms_.front().end <= slice->offset) rooms_.pop();
  return isEager(outbox_.current()) ? sendEagerly(*slice) : write(*slice);
}

/// An eager piece is copied by both hosts, so neither end may have it in device memory.
bool VerbsChannel::isEager(const Piece& piece) const {
  if (piece.bytes == 0) return true;
  if (piece.strict || piece.bytes > eagerMessages * payload().size()) return false;
  return !fabric_.receivesOnDevice(ends_.peer) && !(usesDeviceSlots() && keysOf(piece).onDevice);
}

bool VerbsChannel::sendEagerly(Outbox::Slice slice) {
  if (!lanes_[0].canSend()) return false;
  slice.bytes = std::min(slice.bytes, payload().size());
  std::copy_n(slice.data, slice.bytes, payload().data());
  sendFrame(outbox_.take(slice));
  outbox_.finish(slice);
  context_.verbsBytes.add(slice.bytes);
  return true;
}

bool VerbsChannel::write(Outbox::Slice slice) {
  if (rooms_.empty() || rooms_.front().begin > slice.offset) return false;
  const Room& room = rooms_.front();
  const Piece& piece = outbox_.current();
  ends_.match(piece.signature, room.signature);  // The receiver sees a write only after it has landed.
  const size_t stripe = striper_.next();
  VerbsLane& lane = lanes_[stripe + 1];
  if (!lane.canSend()) return false;
  slice.bytes = std::min({slice.bytes, room.end - slice.offset, largestWrite});
  slice.bytes = striper_.cut(stripe, piece.bytes, slice.bytes, smallestWrite);
  striper_.charge(stripe, slice.bytes);
  const Fabric::Route& route = routes_[stripe % routes_.size()];
  lane.write(slice, keysOf(piece).local[route.ours], room.address + (slice.offset - room.begin),
             room.keys[route.theirs], room.ticket);
  outbox_.take(slice);
  context_.verbsBytes.add(slice.bytes);
  return true;
}

void VerbsChannel::watch(PollSet& set, bool sleeping) {
  if (!sleeping) return;
  if (stage_ <= Stage::dialing) return set.wakeWithin(connectionPoll);
  if (!socketEnded_) set.add(socket_.fd(), POLLIN, socketReady_);
  if (stage_ != Stage::open) return;
  if (!unflushed_.empty()) set.wakeWithin({});
  for (VerbsLane& lane : lanes_) lane.pair().watch(set);
}

bool VerbsChannel::pull() {
  if (stage_ != Stage::open) return false;
  bool moved = false;
  for (VerbsLane& lane : lanes_) moved |= lane.poll();
  if (std::exchange(socketReady_, 0) != 0 || ++polls_ % pollsPerSocketCheck == 0) checkSocket();
  return finishFlushes() || moved;
}

void VerbsChannel::onMessage(std::span<const std::byte> message) {
  Frame frame;
  if (message.size() >= sizeof frame) std::memcpy(&frame, message.data(), sizeof frame);
  if (message.size() != sizeof frame + frame.bytes || frame.kind > Frame::Kind::rooms ||
      (frame.kind == Frame::Kind::data && usesDeviceSlots())) {
    throw ends_.violation("a malformed frame");
  }
  hear(frame);
  auto rest = message.subspan(sizeof frame);
  if (frame.kind == Frame::Kind::data) inbox_.copyIn(frame, rest);
  for (; frame.kind == Frame::Kind::rooms && rest.size() >= sizeof(Room); rest = rest.subspan(sizeof(Room))) {
    Room room;
    std::memcpy(&room, rest.data(), sizeof room);
    if (room.end > outbox_.pieces().completedEnd()) rooms_.push(room);
  }
}

void VerbsChannel::onWritten(size_t port, uint32_t tag, size_t bytes) {
  const PieceQueue& pieces = inbox_.pieces();
  const uint64_t first = pieces.completed() + 1;
  const uint64_t ticket = first + ((tag - first) & VerbsLane::tagMask);
  if (usesDeviceSlots() && ticket <= pieces.posted()) {
    if (const Regions::Keys keys = keysOf(pieces[ticket]); keys.onDevice) {
      const uint64_t flush = fabric_.flusher(port).request(pieces[ticket].data, keys.remote[port]);
      return unflushed_.push({ticket, bytes, port, flush});
    }
  }
  inbox_.written(ticket, bytes);
}

bool VerbsChannel::finishFlushes() {
  bool moved = false;
  while (!unflushed_.empty() && fabric_.flusher(unflushed_.front().port).flushed(unflushed_.front().flush)) {
    inbox_.written(unflushed_.front().ticket, unflushed_.front().bytes);
    unflushed_.pop();
    moved = true;
  }
  return moved;
}

}  // namespace hetccl::net
