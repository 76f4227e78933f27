#pragma once

#include "base/fifo.hpp"
#include "transport/credit/frame.hpp"
#include "transport/link.hpp"

namespace hetccl::net {

/// The incomplete pieces of one direction, laid out along its stream. Both ends arrive at the same offsets, however
/// they cut a call.
class PieceQueue {
public:
  /// Offsets that are skipped before each call and each empty piece, so that credit also bounds their number.
  static constexpr size_t callCharge = 64;

  struct Posted : Piece {
    Offset begin = 0;
    Offset end = 0;  ///< An empty piece takes one offset.
    size_t pending = 0;
  };

  uint64_t post(const Piece& piece) {
    if (piece.bytes == 0 || piece.signature != lastSignature_) end_ += callCharge;
    lastSignature_ = piece.signature;
    const size_t length = piece.bytes == 0 ? 1 : piece.bytes;
    pieces_.push({piece, end_, end_ + length, length});
    end_ += length;
    return posted();
  }

  /// Marks `length` of a piece's offsets as done, in any order.
  void finish(uint64_t ticket, size_t length) {
    pieces_[ticket - completed_ - 1].pending -= length;
    partial_ += length;
    while (!pieces_.empty() && pieces_.front().pending == 0) {
      partial_ -= pieces_.front().end - pieces_.front().begin;
      completedEnd_ = pieces_.front().end;
      pieces_.pop();
      ++completed_;
    }
  }

  /// The piece that holds an offset from completedEnd() up to end(), or follows its charge.
  uint64_t ticketAt(Offset offset) const {
    uint64_t ticket = completed_ + 1;
    while ((*this)[ticket].end <= offset) ++ticket;
    return ticket;
  }

  const Posted& operator[](uint64_t ticket) const { return pieces_[ticket - completed_ - 1]; }
  bool empty() const { return pieces_.empty(); }
  uint64_t completed() const { return completed_; }
  uint64_t posted() const { return completed_ + pieces_.size(); }
  Offset completedEnd() const { return completedEnd_; }
  Offset end() const { return end_; }
  /// Where the stream would stand if all that is done had been done in order.
  Offset done() const { return empty() ? end_ : pieces_.front().begin + partial_; }

private:
  Fifo<Posted> pieces_;
  uint64_t completed_ = 0;
  Offset completedEnd_ = 0;
  Offset end_ = 0;
  size_t partial_ = 0;
  Signature lastSignature_;
};

}  // namespace hetccl::net
