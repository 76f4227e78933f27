#include "control/exit_hook.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"

namespace hetccl::control {
namespace {

struct Hooks {
  const Hooks* parents;  ///< Those of the process that forked this one, kept so that they are no leak.
  pid_t process = ::getpid();
  std::mutex mutex;
  std::map<const ExitHook*, std::function<void()>> calls;
};

bool exitsWell = false;

Hooks& hooksOfThisProcess() {
  static Hooks* hooks = nullptr;
  const auto lock = holdOffForks();
  if (!hooks || hooks->process != ::getpid()) hooks = new Hooks{hooks};
  return *hooks;
}

/// Only on_exit is told the status, but only a library's destructor runs late enough.
[[gnu::destructor]] void callExitHooks() {
  if (!exitsWell) return;
  Hooks& hooks = hooksOfThisProcess();
  const std::lock_guard lock(hooks.mutex);
  for (const auto& [hook, call] : hooks.calls) call();
}

}  // namespace

ExitHook::ExitHook(std::function<void()> call) {
  [[maybe_unused]] static const int registered = ::on_exit([](int status, void*) { exitsWell = status == 0; }, nullptr);
  Hooks& hooks = hooksOfThisProcess();
  const std::lock_guard lock(hooks.mutex);
  hooks.calls[this] = std::move(call);
}

ExitHook::~ExitHook() {
  Hooks& hooks = hooksOfThisProcess();
  const std::lock_guard lock(hooks.mutex);
  hooks.calls.erase(this);
}

}  // namespace hetccl::control
