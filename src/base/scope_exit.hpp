#pragma once

#include <utility>

namespace hetccl {

/// Runs an action when its scope ends, in whatever way.
template <class Action>
class ScopeExit {
public:
  explicit ScopeExit(Action action) : action_(std::move(action)) {}
  ScopeExit(const ScopeExit&) = delete;
  ~ScopeExit() { action_(); }

private:
  Action action_;
};

}  // namespace hetccl
