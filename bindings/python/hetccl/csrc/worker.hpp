#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

namespace hetccl::pytorch {

/// Runs tasks in order, on a thread that lives only while there are some. The thread is never joined: a task may need
/// Python's lock, which the owner may hold while it is destroyed.
class Worker {
public:
  template <class Task>
  auto run(Task task) {
    auto packaged = std::make_shared<std::packaged_task<std::invoke_result_t<Task>()>>(std::move(task));
    auto result = packaged->get_future().share();
    push([packaged] { (*packaged)(); });
    return result;
  }

  bool idle() const;
  /// Waits for the tasks so far, unless one of them is the caller.
  void drain();

private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;
    size_t unfinished = 0;
    std::thread::id thread;
  };

  void push(std::function<void()> task);
  static void serve(State& state);

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

template <class T>
bool isReady(const std::shared_future<T>& future, std::chrono::milliseconds patience = {}) {
  return future.wait_for(patience) == std::future_status::ready;
}

}  // namespace hetccl::pytorch
