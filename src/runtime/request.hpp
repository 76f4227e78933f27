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

  /// Numbers the lanes of a communicator.
  int lane() const { return kind == Kind::collective ? 0 : 2 * peer + (kind == Kind::receive ? 2 : 1); }
};

}  // namespace hetccl
