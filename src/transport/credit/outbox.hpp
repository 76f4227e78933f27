#pragma once

#include <algorithm>
#include <optional>

#include "transport/credit/piece_queue.hpp"

namespace hetccl::net {

/// The sending half of a link: which bytes may leave next.
class Outbox {
public:
  /// A run of bytes of one piece, or an empty piece.
  struct Slice {
    uint64_t ticket = 0;
    Offset offset = 0;
    std::byte* data = nullptr;
    size_t bytes = 0;

    size_t length() const { return std::max<size_t>(bytes, 1); }
  };

  explicit Outbox(size_t allowance) : allowance_(allowance) {}

  uint64_t post(const Piece& piece) {
    const uint64_t ticket = pieces_.post(piece);
    if (piece.strict) strictEnd_ = pieces_.end();
    return ticket;
  }

  void addCredit(Offset credit) { credit_ = std::max(credit_, credit); }

  /// Whether some posted byte has not been taken yet.
  bool hasMore() const { return next_ <= pieces_.posted(); }
  /// The piece of that byte.
  const PieceQueue::Posted& current() const { return pieces_[next_]; }

  /// As much of the current piece as credit covers.
  std::optional<Slice> peek() const {
    if (!hasMore()) return std::nullopt;
    const auto& piece = current();
    const Offset limit = std::min(piece.end, std::min(credit_, piece.end) + (piece.strict ? 0 : allowance_));
    if (limit <= cursor()) return std::nullopt;
    return Slice{next_, cursor(), piece.data + (cursor() - piece.begin), piece.bytes == 0 ? 0 : limit - cursor()};
  }

  /// Whether credit covers some of what is left to take, but not all.
  bool runsOutOfCredit() const { return pieces_.end() > credit_ + allowance_ && peek(); }

  /// Takes what peek() returned, or its start, and returns the frame that describes it.
  Frame take(const Slice& slice) {
    shown_ = current().signature;
    taken_ = slice.offset + slice.length();
    if (taken_ == current().end) ++next_;
    return {shown_, slice.offset, static_cast<uint32_t>(slice.bytes),
            slice.bytes == 0 ? Frame::Kind::empty : Frame::Kind::data};
  }

  /// The slice's memory may be reused.
  void finish(const Slice& slice) { pieces_.finish(slice.ticket, slice.length()); }

  /// Whether the receiver must hear from us though no data can tell it: strict pieces are granted only once they are
  /// announced, and a sender that is `blocked` shows its signature, in case the two wait for different calls.
  bool mustAnnounce(bool blocked) const {
    return hasMore() && (strictEnd_ > std::max(announced_, credit_) || (blocked && current().signature != shown_));
  }

  Frame announce() {
    shown_ = current().signature;
    return {shown_, cursor(), 0, Frame::Kind::announce};
  }

  void stamp(Frame& frame) { frame.wanted = announced_ = pieces_.end(); }

  const PieceQueue& pieces() const { return pieces_; }

private:
  Offset cursor() const { return std::max(taken_, current().begin); }

  PieceQueue pieces_;
  size_t allowance_;
  uint64_t next_ = 1;
  Offset taken_ = 0;
  Offset credit_ = 0;
  Offset strictEnd_ = 0;
  Offset announced_ = 0;
  Signature shown_;
};

}  // namespace hetccl::net
