#pragma once

#include <cstddef>
#include <hetccl/hetccl.hpp>

#include "base/descriptor.hpp"

namespace hetccl::contest {

/// The system's own congestion control may be BBR, which holds packets back even on loopback. It ignores a descriptor
/// that is no TCP socket.
void useReno(int socket);

/// Plain TCP sockets over loopback from each rank to the next, with no headers, polled without sleeping.
class SocketRing {
public:
  struct Memory {
    const std::byte* input;
    std::byte* output;
    size_t bytes;  ///< Of each. A longer transfer starts over.
    size_t piece;  ///< The most for one system call.
  };

  explicit SocketRing(const Communicator& referee);

  /// Sends to the next rank while it receives from the previous one.
  void shift(const Memory& memory, size_t outgoing, size_t incoming) const;
  /// Each even rank sends to the next, which then sends to it.
  void pingPong(const Memory& memory, size_t bytes) const;

private:
  int rank_;
  Descriptor next_, previous_;
};

}  // namespace hetccl::contest
