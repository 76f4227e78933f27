#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/error.hpp"

namespace hetccl {

/// The first error of a communicator, shared by all of its threads. It never clears.
class Failure {
public:
  /// Keeps the error if it is the first, and says whether it was.
  bool set(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (error_) return false;
    error_ = error;
    happened_.store(true, std::memory_order_release);
    return true;
  }

  bool happened() const { return happened_.load(std::memory_order_acquire); }

  /// Only after happened().
  const Error& error() const { return *error_; }

  void throwIfHappened() const {
    if (happened()) [[unlikely]]
      throw Error(error());
  }

private:
  std::atomic<bool> happened_ = false;  // Publishes error_, which is never written again.
  std::optional<Error> error_;
  std::mutex mutex_;
};

}  // namespace hetccl
