#include "runtime/fork_guard.hpp"

#include <pthread.h>

#include <set>

#include "base/descriptor.hpp"

namespace hetccl {
namespace {

/// Guarded by holdOffForks. Never destroyed: our threads may outlive main.
std::set<Failure*>& guardedFailures() {
  static auto* const failures = new std::set<Failure*>;
  return *failures;
}

void failInChild() {
  for (Failure* failure : guardedFailures()) {
    failure->set({hetcclInvalidUsage, "the communicator belongs to the process that forked this one"});
  }
}

[[gnu::constructor]] void guardForks() { ::pthread_atfork(nullptr, nullptr, failInChild); }

}  // namespace

ForkGuard::ForkGuard(Failure& failure) : failure_(failure) {
  const auto lock = holdOffForks();
  guardedFailures().insert(&failure_);
}

ForkGuard::~ForkGuard() {
  const auto lock = holdOffForks();
  guardedFailures().erase(&failure_);
}

}  // namespace hetccl
