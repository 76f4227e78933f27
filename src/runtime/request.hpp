#pragma once

#include "plan/call.hpp"
#include "runtime/binding.hpp"

namespace hetccl {

class Communicator;

/// A call as the user made it, with its arguments checked.
struct Request {
  enum class Kind : uint8_t { collective, send, receive, copy };  ///< A copy is a send to oneself, with its receive.

  Communicator* communicator;
  Call call;
  const void* input = nullptr;
  void* output = nullptr;
  hetcclStream_t stream = nullptr;
  Scalar scalar;
  Kind kind = Kind::collective;
  Rank peer = 0;
  Buffers buffers;
  bool inPlace = false;
  std::shared_ptr<const Pages> pages;
  uint32_t* fault = nullptr;  ///< A hetcclSort's. If earlier work of the stream sets it, this call fails.

  /// The root in a paged transfer's signature. Such a one never goes to a vendor's library, so it matches no other.
  static constexpr Rank pagedRoot = 1;

  /// Numbers the lanes of a communicator.
  static int laneOf(Kind kind, Rank peer) {
    return kind == Kind::collective ? 0 : 2 * peer + (kind == Kind::receive ? 2 : 1);
  }
  int lane() const { return laneOf(kind, peer); }

  Buffers buffersOn(Rank rank, int size) const {
    Buffers both = buffersOf(call, rank, size);
    if (kind == Kind::send) both.outputBytes = 0;
    if (kind == Kind::receive) both.inputBytes = 0;
    return both;
  }
};

/// A call that is like a recent one, so that its arguments are known to be good. It has no stream.
struct Repetition {
  Communicator* communicator;
  Signature signature;
  const void* input;
  void* output;
  Request::Kind kind;
  Rank peer;

  int lane() const { return Request::laneOf(kind, peer); }
};

}  // namespace hetccl
