#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/fifo.hpp"

namespace hetccl::net {

/// Bytes on their way between a socket and a few runs of memory.
class Transfer {
public:
  static constexpr size_t mostParts = 16;

  enum class Direction { in, out };
  /// `partial`: the socket had no more to give, or no more room.
  enum class Outcome { whole, partial, ended };

  explicit Transfer(Direction direction) : direction_(direction) {}

  /// Starts afresh, with no memory.
  void aim(int fd);
  void add(std::span<std::byte> part);
  /// One system call, which never blocks.
  void attempt();

  Outcome outcome() const { return outcome_; }
  size_t moved() const { return moved_; }  ///< Since aim().
  size_t left() const { return left_; }
  int error() const { return error_; }  ///< Why it ended: an errno, or 0 if the peer closed the connection.

  /// While this holds, a mover owns everything else here.
  bool lent() const { return lent_.load(std::memory_order_acquire); }

private:
  friend class Movers;

  ssize_t send();
  ssize_t receive();

  Direction direction_;
  int fd_ = -1;
  std::array<iovec, mostParts> parts_{};  // Those from `first_` up to `end_` are left, and none of them is empty.
  size_t first_ = 0;
  size_t end_ = 0;
  size_t left_ = 0;
  size_t moved_ = 0;
  Outcome outcome_ = Outcome::whole;
  int error_ = 0;
  std::atomic<bool> lent_ = false;  // Clearing it publishes the fields above and the bytes that were read.
};

/// Threads that make the system calls of large transfers, since one core cannot copy as fast as a NIC. They know
/// nothing of the protocol, and hand a transfer back as soon as its socket stalls, so no peer can tie them up.
class Movers {
public:
  Movers() = default;
  ~Movers() { stop(); }

  /// Makes sure that there are this many threads.
  void hire(size_t count);
  void lend(Transfer& transfer);
  /// No transfer's memory is touched once this returns.
  void stop();

private:
  Transfer* await();
  void move(Transfer& transfer) const;

  std::mutex mutex_;
  std::condition_variable wake_;
  Fifo<Transfer*> queue_;
  bool stopping_ = false;
  std::atomic<size_t> queued_ = 0;  // A hint that can be read without the mutex. It orders nothing.
  std::vector<std::thread> threads_;
};

}  // namespace hetccl::net
