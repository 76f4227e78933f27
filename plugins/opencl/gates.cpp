#include "gates.hpp"

#include <algorithm>

#include "device/program.hpp"

namespace hetccl::opencl {

Event Gates::await(uint32_t* flag, cl_context context) {
  const std::lock_guard lock(mutex_);
  Gate& gate = gates_[flag];
  if (gate.earlyRaisings > 0) {
    --gate.earlyRaisings;
    return nullptr;
  }
  return share(gate.waits.emplace_back(create<Event>("clCreateUserEvent", clCreateUserEvent, context)));
}

void Gates::raise(uint32_t* flag) {
  std::unique_lock lock(mutex_);
  Gate& gate = gates_[flag];
  if (gate.waits.empty()) {
    ++gate.earlyRaisings;
    return;
  }
  const Event wait = std::move(gate.waits.front());
  gate.waits.pop_front();
  lock.unlock();
  clSetUserEventStatus(wait.get(), CL_COMPLETE);
}

void Gates::lowerAfter(const Event& event, uint32_t* flag, cl_command_queue queue, cl_command_queue stream) {
  struct Ticket {
    std::shared_ptr<Gates> gates;
    cl_command_queue queue;
    uint64_t number;
  };
  std::unique_lock lock(mutex_);
  auto* ticket = new Ticket{shared_from_this(), queue, nextNumber_++};
  lowerings_[queue].push_back({ticket->number, flag, stream});
  lock.unlock();

  const auto completed = [](cl_event, cl_int status, void* given) {
    const std::unique_ptr<Ticket> own(static_cast<Ticket*>(given));
    own->gates->complete(own->queue, own->number, status);
  };
  const cl_int code = clSetEventCallback(event.get(), CL_COMPLETE, completed, ticket);
  if (code != CL_SUCCESS) completed(nullptr, code, ticket);
  check(code, "clSetEventCallback");
}

/// Callbacks come in any order. A queue's commands do not, so each callback also does the work of those before it.
void Gates::complete(cl_command_queue queue, uint64_t number, cl_int status) {
  const std::lock_guard lock(mutex_);
  if (status < 0) failure_ = status;
  auto& pending = lowerings_[queue];
  for (; !pending.empty() && pending.front().number <= number; pending.pop_front())
    if (failure_ == CL_SUCCESS) lowerFlag(pending.front().flag);  // Failed work must not look finished.
  if (pending.empty()) lowerings_.erase(queue);
}

bool Gates::lowering(cl_command_queue stream) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      lowerings_, [&](const auto& queue) { return std::ranges::count(queue.second, stream, &Lowering::stream) > 0; });
}

void Gates::checkCommands() {
  const std::lock_guard lock(mutex_);
  check(failure_, "an earlier command");
}

void Gates::pin(void* memory, size_t bytes) {
  const std::lock_guard lock(mutex_);
  pinned_[memory] = bytes;
}

void Gates::unpin(void* memory) {
  const std::lock_guard lock(mutex_);
  const void* end = static_cast<std::byte*>(memory) + pinned_[memory];
  pinned_.erase(memory);
  gates_.erase(gates_.lower_bound(memory), gates_.lower_bound(end));
  for (auto& [queue, pending] : lowerings_) {
    for (Lowering& lowering : pending)
      if (lowering.flag >= memory && lowering.flag < end) lowering.flag = nullptr;
  }
}

}  // namespace hetccl::opencl
