#pragma once

#include <c10/core/StreamGuard.h>

#include "../operation.hpp"
#include "../worker.hpp"

namespace hetccl::pytorch {

/// Gives this thread a stream of its own for a while. The CPU has no streams, and needs none.
class OwnStream {
public:
  explicit OwnStream(c10::Device device) {
    if (!device.is_cpu()) guard_.reset_stream(c10::impl::VirtualGuardImpl(device.type()).getNewStream(device));
  }

  void synchronize() const {
    if (const auto stream = guard_.current_stream()) stream->synchronize();
  }

private:
  BelowAutograd belowAutograd_;
  c10::OptionalStreamGuard guard_;
};

/// The generic device's hetcclStream_t: a host thread that takes the place of the device's command processor.
class GenericQueue {
public:
  using ErrorHandler = std::function<void(const std::string&)>;

  /// `failCommunicator` must keep the peers from believing whatever the queue does after an error.
  explicit GenericQueue(c10::Device device, ErrorHandler failCommunicator = {})
      : device_(device), state_(std::make_shared<State>(std::move(failCommunicator))) {}

  struct State {
    explicit State(ErrorHandler handler) : failCommunicator(std::move(handler)) {}
    void fail(const std::string& cause) {
      if (failCommunicator) failCommunicator(cause);
      const std::lock_guard lock(mutex);
      if (!error) error = cause;
    }

    const ErrorHandler failCommunicator;
    std::mutex mutex;
    std::optional<std::string> error;
  };

  /// The device has finished a task's work before the next task begins.
  std::shared_future<void> run(std::function<void(const OwnStream&, State&)> task) {
    return worker_.run([device = device_, state = state_, task = std::move(task)] {
      try {
        const OwnStream stream(device);
        task(stream, *state);
        stream.synchronize();
      } catch (...) {
        state->fail(currentCause());
      }
    });
  }

  /// Throws the first error of any task.
  bool isIdle() const {
    const bool idle = worker_.idle();
    const std::lock_guard lock(state_->mutex);
    if (state_->error) raise(*state_->error);
    return idle;
  }

  void drain() { worker_.drain(); }

private:
  c10::Device device_;
  std::shared_ptr<State> state_;
  Worker worker_;
};

}  // namespace hetccl::pytorch
