#pragma once

#include <optional>
#include <span>

#include "base/mapping.hpp"
#include "transport/credit/piece_queue.hpp"

namespace hetccl::net {

/// The two ends of a link, for the sake of errors.
struct Ends {
  const Topology& topology;
  Rank self;
  Rank peer;

  /// The peer sent what no correct one would.
  Error violation(std::string_view what) const;
  /// Throws unless the two are the same.
  void match(Signature ours, Signature theirs) const {
    if (ours != theirs) [[unlikely]]
      throw mismatch(topology, self, ours, peer, theirs);
  }
};

/// The receiving half of a link: where arriving bytes belong, and how much credit the sender has. Whatever arrives
/// has a place at once, in a posted piece or in the stash, so reading never has to stop for lack of room.
class Inbox {
public:
  /// Where the next bytes of a frame go.
  struct Place {
    std::span<std::byte> memory;
    uint64_t ticket = 0;  ///< 0: the stash.
  };

  Inbox(const Ends& ends, size_t allowance) : ends_(ends), allowance_(allowance) {}

  uint64_t post(const Piece& piece);
  /// Matches new pieces with what came before them. Call it between posting and reading.
  void catchUp() {
    if (!stashed_.empty() || announcement_) catchUpSlowly();
    if (granted_ < pieces_.end()) grant(0);
  }

  /// Takes in a frame's header. That is all there is to an empty piece or an announcement.
  void hear(const Frame& frame);
  /// `rest` is a data frame, less the bytes that have landed already.
  Place place(const Frame& rest);
  void landed(Frame& rest, const Place& place, size_t bytes);
  /// place() and landed() for bytes that are at hand.
  void copyIn(Frame& rest, std::span<const std::byte> bytes);
  /// The sender has written into a piece by itself.
  void written(uint64_t ticket, size_t bytes);

  /// Whether strict pieces get credit only through grant().
  void holdStrictPieces(bool hold) { holdsStrict_ = hold; }
  bool holdsStrictPieces() const { return holdsStrict_; }
  /// Extends the credit by `bytes`, and over whatever follows that is not held.
  void grant(size_t bytes);
  /// Whether the sender may be, or may soon be, blocked for want of credit that it has not been told of.
  bool owesCredit() const { return granted_ - told_ > allowance_ / 2 || std::min(granted_, strictEnd_) > told_; }
  void stamp(Frame& frame) { frame.credit = told_ = granted_; }

  /// Bytes that have not landed: those posted, those of them that the sender has too, and those granted.
  size_t expected() const { return beyondLanded(pieces_.end()); }
  size_t ready() const { return beyondLanded(std::max(granted_, std::min(wanted_, pieces_.end()))); }
  size_t inFlight() const { return beyondLanded(granted_); }
  /// Like inFlight(), but an empty piece counts for nothing.
  size_t payloadInFlight() const;
  /// Whether an incomplete piece is subject to grant().
  bool paced() const { return holdsStrict_ && strictEnd_ > pieces_.completedEnd(); }

  const PieceQueue& pieces() const { return pieces_; }

private:
  void catchUpSlowly();
  void stash(const Frame& frame);
  void takeEmpty(const Frame& frame);
  uint64_t matchingTicket(const Frame& frame) const;
  std::span<std::byte> stashMemory(const Frame& rest);
  size_t beyondLanded(Offset offset) const { return offset - std::min(offset, pieces_.done()); }

  Ends ends_;
  size_t allowance_;
  PieceQueue pieces_;
  Mapping stash_;        // A ring of `allowance_` bytes, indexed by offset.
  Fifo<Frame> stashed_;  // What it holds, by offset.
  std::optional<Frame> announcement_;
  bool holdsStrict_ = false;
  Offset wanted_ = 0;
  Offset granted_ = 0;
  Offset told_ = 0;
  Offset strictEnd_ = 0;
  uint64_t grantedTickets_ = 0;  // The pieces that end at or before granted_.
};

}  // namespace hetccl::net
