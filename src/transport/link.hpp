#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/signature.hpp"

namespace hetccl {

/// Collectives and point-to-point calls never share a channel or a slot.
enum class Traffic : uint8_t { collective, pointToPoint };

/// Memory that is posted to a link, and is the link's until the piece is complete.
struct Piece {
  std::byte* data = nullptr;
  size_t bytes = 0;  ///< May be 0: then both ends post an empty piece, which carries only its signature.
  Signature signature;
  /// The same on both ends. If set, no byte of the piece leaves before the receiver has posted room for it, and its
  /// grants are paced. Otherwise the link's small eager allowance may be spent on it.
  bool strict = false;
};

/// A stream of bytes to and from one peer over the network. The two ends may cut a call's bytes into different pieces.
/// Posting a receive is what gives the sender credit; beyond the eager allowance, data waits at its source. Pieces
/// complete in order, within Network::progress. A receive completes only if the sender gave the same signature.
class Link {
public:
  virtual ~Link() = default;

  /// Each returns a ticket, which counts from 1 in its direction. Neither blocks, or allocates in the steady state.
  virtual uint64_t send(const Piece& piece) = 0;
  virtual uint64_t receive(const Piece& piece) = 0;

  /// Whether the memory may be reused; the data will arrive even if this rank makes no further call.
  bool sent(uint64_t ticket) const { return sent_ >= ticket; }
  /// Whether the data has landed, and is visible to whichever device owns the memory.
  bool received(uint64_t ticket) const { return received_ >= ticket; }

  /// Whether this part of a user's buffer can be posted as it is. Slots always can. From any thread.
  virtual bool reaches(const std::byte* data, size_t bytes, bool hostMemory) const = 0;

  /// Whether its slots are those in device memory, Network::deviceSlots, rather than the host's.
  virtual bool usesDeviceSlots() const { return false; }

protected:
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

}  // namespace hetccl
