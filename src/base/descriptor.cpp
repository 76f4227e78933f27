#include "base/descriptor.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <cerrno>
#include <set>

namespace hetccl {
namespace {

std::mutex forkMutex;

/// Guarded by forkMutex. Never destroyed: our threads may outlive main.
std::set<int>& uninheritedDescriptors() {
  static auto* const descriptors = new std::set<int>;
  return *descriptors;
}

/// Each number stays taken, by a harmless file, since its owner lives on in the child and may yet close it.
void disownInChild() {
  if (!uninheritedDescriptors().empty()) {
    const Descriptor harmless(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    for (const int fd : uninheritedDescriptors()) ::dup3(harmless.get(), fd, O_CLOEXEC);
  }
  forkMutex.unlock();
}

[[gnu::constructor]] void watchForks() {
  ::pthread_atfork([] { forkMutex.lock(); }, [] { forkMutex.unlock(); }, disownInChild);
}

/// A program that uses select relies on the usual soft limit, so it is left alone until `fd` is close to it.
bool liftLimitNear(rlim_t fd) {
  constexpr rlim_t headroom = 128;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return false;
  if (fd < limit.rlim_cur && limit.rlim_cur - fd > headroom) return false;
  limit.rlim_cur = limit.rlim_max;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

}  // namespace

std::unique_lock<std::mutex> holdOffForks() { return std::unique_lock(forkMutex); }

Descriptor Descriptor::uninherited(const std::function<int()>& open) {
  const auto lock = holdOffForks();
  int fd = open();
  if (fd < 0 && errno == EMFILE && liftLimitNear(RLIM_INFINITY)) fd = open();
  Descriptor made(fd);
  if (!made) return made;
  liftLimitNear(fd);
  uninheritedDescriptors().insert(fd);
  made.uninherited_ = true;
  return made;
}

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  std::unique_lock<std::mutex> lock;
  if (uninherited_) {
    lock = holdOffForks();
    uninheritedDescriptors().erase(fd_);
  }
  ::close(fd_);
}

}  // namespace hetccl
