#include "allocations.hpp"

#include <algorithm>
#include <span>

#include "device/program.hpp"

namespace hetccl::opencl {

void* Allocations::allocate(size_t bytes) {
  Svm memory = allocateSvm(context_, bytes);
  void* address = memory.get();
  const std::lock_guard lock(mutex_);
  all_.emplace(address, Allocation{std::move(memory), bytes});
  return address;
}

void Allocations::free(void* memory) {
  const std::lock_guard lock(mutex_);
  const auto found = all_.find(memory);
  if (found == all_.end()) throw std::runtime_error("this memory was not allocated on this device");
  if (hasEnded(found->second.lastUse)) setMapped(found->second, false);
  all_.erase(found);
}

std::vector<const void*> Allocations::prepare(const hetcclProgram& program, cl_context context) {
  const std::lock_guard lock(mutex_);
  std::vector<const void*> used;
  const auto use = [&](const void* address) {
    Allocation* allocation = containing(address);
    if (!allocation || std::ranges::count(used, allocation->memory.get()) > 0) return;
    setMapped(*allocation, context != context_);
    used.push_back(allocation->memory.get());
  };
  for (const hetcclLane& lane : lanesOf(program)) {
    for (const hetcclCommand& command : commandsOf(lane)) {
      if (!hasWork(command)) continue;
      std::for_each_n(command.work.inputs, command.work.inputCount, use);
      std::for_each_n(command.work.outputs, command.work.outputCount, use);
      use(command.work.deviceScalar);
    }
  }
  return used;
}

void Allocations::hold(const std::vector<const void*>& used, const Event& end) {
  const std::lock_guard lock(mutex_);
  for (const void* address : used)
    if (Allocation* allocation = containing(address)) allocation->lastUse = share(end);
}

Allocations::Allocation* Allocations::containing(const void* address) {
  const auto after = all_.upper_bound(address);
  if (after == all_.begin()) return nullptr;
  Allocation& before = std::prev(after)->second;
  return address < before.memory.get() + before.bytes ? &before : nullptr;
}

void Allocations::setMapped(Allocation& allocation, bool mapped) {
  if (allocation.mapped == mapped) return;
  if (!hasEnded(allocation.lastUse))
    throw std::runtime_error("a queue of another OpenCL context still uses this memory: finish that queue first");
  void* memory = allocation.memory.get();
  if (mapped) {
    check(clEnqueueSVMMap(queue_.get(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, memory, allocation.bytes, 0, nullptr,
                          nullptr),
          "clEnqueueSVMMap");
  } else {
    check(clEnqueueSVMUnmap(queue_.get(), memory, 0, nullptr, nullptr), "clEnqueueSVMUnmap");
  }
  check(clFinish(queue_.get()), "clFinish");
  allocation.mapped = mapped;
}

}  // namespace hetccl::opencl
