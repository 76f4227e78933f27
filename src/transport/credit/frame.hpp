#pragma once

#include <cstdint>
#include <type_traits>

#include "plan/signature.hpp"

namespace hetccl::net {

/// A position in one direction of a link. It counts bytes, and never wraps.
using Offset = uint64_t;

/// The header of every message of a link, over TCP and verbs alike.
struct Frame {
  enum class Kind : uint32_t {
    credit,    ///< Nothing but the fields that every frame has.
    data,      ///< `bytes` bytes follow, which belong at `offset`.
    empty,     ///< The empty piece at `offset`.
    announce,  ///< The sender waits at `offset`.
    widen,     ///< TCP: the sender has asked for sockets up to the `offset`th.
    rooms,     ///< Verbs: `bytes` bytes follow, which say where posted pieces lie.
  };

  Signature signature;  ///< Of the sender's piece at `offset`.
  Offset offset = 0;
  uint32_t bytes = 0;
  Kind kind = Kind::credit;

  // Cumulative, so any frame may carry them, and 0 says nothing.
  Offset wanted = 0;  ///< The end of what the sender has posted.
  Offset credit = 0;  ///< The end of what the other direction may send.
  double rate = 0;    ///< Bytes a second at which the other direction may send strict pieces. May be infinite.
};
static_assert(sizeof(Frame) == 56 && std::is_trivially_copyable_v<Frame>, "it is sent as it is");

}  // namespace hetccl::net
