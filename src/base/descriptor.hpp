#pragma once

#include <unistd.h>

#include <functional>
#include <mutex>
#include <utility>

namespace hetccl {

/// An owned file descriptor.
class Descriptor {
public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), uninherited_(std::exchange(other.uninherited_, false)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(uninherited_, other.uninherited_);
    return *this;
  }
  ~Descriptor();

  /// What `open` returns, in a way that no forked child keeps it open: a peer must see a socket close when its rank
  /// dies, though the rank's data loaders live on. Lifts the soft limit on descriptors when that comes near.
  /// If `open` fails, the result is empty and errno says why.
  static Descriptor uninherited(const std::function<int()>& open);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

private:
  int fd_ = -1;
  bool uninherited_ = false;
};

/// No thread forks while this is held. Hold it around code whose own locks a child would otherwise find taken.
std::unique_lock<std::mutex> holdOffForks();

}  // namespace hetccl
