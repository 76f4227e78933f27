#pragma once

#include <cstdint>

#include "base/descriptor.hpp"

namespace hetccl::net {

/// The options and statistics of a connected TCP socket.
class TcpSocket {
public:
  TcpSocket() = default;
  explicit TcpSocket(Descriptor connection);

  int fd() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

  bool isLoopback() const { return loopback_; }
  /// The kernel spaces the packets out, whatever our threads are doing. Bytes a second; may be infinite.
  void pace(double rate);

  uint64_t retransmissions() const;
  /// Bytes that the peer may yet acknowledge: 0 once the connection has failed.
  uint64_t unacknowledged() const;
  /// Packets that arrived behind a hole, which is how a receiver sees loss.
  uint64_t arrivalsOutOfOrder() const;

  /// Discards what has arrived, and says whether the peer has acknowledged all that we sent, or is gone. Closing any
  /// earlier could reset the connection, which drops what is still unsent.
  bool drained() const;

private:
  Descriptor descriptor_;
  bool loopback_ = false;
  uint64_t pace_ = UINT64_MAX;
};

}  // namespace hetccl::net
