#pragma once

#include <functional>

namespace hetccl::control {

/// Calls a function if this process exits with status 0 while the hook lives. That happens after the program's
/// own exit handlers and static destructors, which may still communicate, and never in a forked child.
class ExitHook {
public:
  explicit ExitHook(std::function<void()> call);
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();
};

}  // namespace hetccl::control
