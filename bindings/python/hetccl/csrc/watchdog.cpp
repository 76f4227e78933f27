#include "watchdog.hpp"

#include <cstdio>
#include <cstdlib>

namespace hetccl::pytorch {

Watchdog::Watchdog(Communicator& communicator, bool armed) {
  state_->armed = armed;
  communicator.beforeRelease([state = state_](const std::string& cause) { state->judge(cause); });
  thread_ = std::jthread([&communicator, state = state_](const std::stop_token& stop) {
    constexpr milliseconds period{100};
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
      if (const auto cause = communicator.failure()) state->judge(*cause);
    }
  });
}

void Watchdog::watch(const c10::Stream& stream) {
  const std::lock_guard lock(state_->mutex);
  state_->lastOperations.try_emplace(stream, stream.device_type()).first->second.record(stream);
}

bool Watchdog::isBusy() {
  const std::lock_guard lock(state_->mutex);
  return state_->isBusy();
}

void Watchdog::disarm() {
  const std::lock_guard lock(state_->mutex);
  state_->armed = false;
}

bool Watchdog::State::isBusy() {
  return std::any_of(lastOperations.begin(), lastOperations.end(), [](const auto& entry) {
    try {
      return !entry.second.query();
    } catch (const c10::Error&) {
      return false;  // It was recorded in a graph capture. The library's own limit covers replays.
    }
  });
}

void Watchdog::State::judge(const std::string& cause) {
  const std::lock_guard lock(mutex);
  if (!armed || !isBusy()) return;
  std::fprintf(stderr, "hetccl: ending the process, so that nothing uses the output of a failed operation: %s\n",
               cause.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace hetccl::pytorch
