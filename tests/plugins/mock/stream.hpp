#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "plugins/mock/mock.hpp"
#include "plugins/mock/native.hpp"

namespace hetccl::mock {

/// A command that was checked, with the places where its operands really lie. A native group is one step.
struct Step {
  hetcclCommand command;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  std::vector<NativeCall> group;
  std::function<void()> rowKernel;
};

/// A program that can run any number of times.
struct Job {
  std::vector<std::vector<Step>> lanes;
  std::unique_ptr<void, std::function<void(void*)>> release;
};

struct Graph {
  uint64_t id;
  std::vector<std::shared_ptr<const Job>> jobs;
};

class Stream {
public:
  void enqueue(std::shared_ptr<const Job> job);
  /// Throws during a capture, as CUDA does.
  bool idle();
  bool empty();

  void beginCapture();
  std::unique_ptr<Graph> endCapture();
  uint64_t captureId();

private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::deque<std::shared_ptr<const Job>> jobs_;  ///< The first is running.
  std::unique_ptr<Graph> capture_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};  ///< Its end drops what is left.
};

}  // namespace hetccl::mock
