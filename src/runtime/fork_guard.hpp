#pragma once

#include <unistd.h>

#include "base/failure.hpp"

namespace hetccl {

/// A forked child has none of a communicator's threads, sockets or shared memory. While this lives, the child's copy of
/// the communicator starts out as failed, so that its calls return an error and touch none of those.
class ForkGuard {
public:
  explicit ForkGuard(Failure& failure);
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

  bool inChild() const { return failure_.happened() && ::getpid() != process_; }
  void refuseChild() const {
    if (inChild()) failure_.throwIfHappened();
  }

private:
  Failure& failure_;
  pid_t process_ = ::getpid();
};

}  // namespace hetccl
