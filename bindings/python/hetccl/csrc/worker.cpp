#include "worker.hpp"

namespace hetccl::pytorch {

bool Worker::idle() const {
  const std::lock_guard lock(state_->mutex);
  return state_->unfinished == 0;
}

void Worker::drain() {
  std::unique_lock lock(state_->mutex);
  if (state_->thread == std::this_thread::get_id()) return;
  state_->changed.wait(lock, [&] { return state_->unfinished == 0; });
}

void Worker::push(std::function<void()> task) {
  const std::lock_guard lock(state_->mutex);
  if (state_->thread == std::thread::id()) {
    std::thread thread([state = state_] { serve(*state); });
    state_->thread = thread.get_id();
    thread.detach();
  }
  state_->tasks.push_back(std::move(task));
  ++state_->unfinished;
  state_->changed.notify_all();
}

void Worker::serve(State& state) {
  constexpr std::chrono::seconds linger{10};
  std::unique_lock lock(state.mutex);
  while (state.changed.wait_for(lock, linger, [&] { return !state.tasks.empty(); })) {
    auto task = std::move(state.tasks.front());
    state.tasks.pop_front();
    lock.unlock();
    task();
    task = nullptr;  // Letting go of a tensor may take Python's lock.
    lock.lock();
    if (--state.unfinished == 0) state.changed.notify_all();
  }
  state.thread = {};
}

}  // namespace hetccl::pytorch
