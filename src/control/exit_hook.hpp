#pragma once

#include <functional>

namespace hetccl::control {

/// Calls a function with the exit status if this process exits while the hook lives. That happens after the program's
/// own exit handlers and static destructors, which may still communicate, and never in a forked child.
class ExitHook {
public:
  explicit ExitHook(std::function<void(int status)> call);
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();
};

}  // namespace hetccl::control
