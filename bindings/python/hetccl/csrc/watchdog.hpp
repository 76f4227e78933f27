#pragma once

#include <c10/core/Event.h>

#include <condition_variable>
#include <thread>
#include <unordered_map>

#include "communicator.hpp"

namespace hetccl::pytorch {

/// Ends the process when an operation on a GPU's stream has failed. No exception could stop the kernels that are
/// queued behind that operation, and the library holds them back only until somebody releases the stream.
class Watchdog {
public:
  Watchdog(Communicator& communicator, bool armed);

  /// Call it after each operation that was enqueued on `stream`.
  void watch(const c10::Stream& stream);
  /// Whether any of those has not yet ended.
  bool isBusy();
  /// Ends the process if one has not.
  void judge(const std::string& cause) { state_->judge(cause); }
  void disarm();

private:
  struct State {
    bool isBusy();
    void judge(const std::string& cause);

    std::mutex mutex;
    bool armed = false;
    std::unordered_map<c10::Stream, c10::Event> lastOperations;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();  ///< The communicator's hook may outlive us.
  std::jthread thread_;
};

}  // namespace hetccl::pytorch
