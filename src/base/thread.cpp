#include "base/thread.hpp"

#include <pthread.h>

#include <csignal>

#include "base/scope_exit.hpp"

namespace hetccl {

std::thread startThread(const char* name, std::function<void()> body) {
  // A thread inherits its mask, and setting it later would leave a gap.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const ScopeExit restore([&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  return std::thread([name, body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), name);
    body();
  });
}

}  // namespace hetccl
