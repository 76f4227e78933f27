#include "device/host_plugin.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>

#include "base/error.hpp"
#include "base/types.hpp"
#include "device/host_reduce.hpp"
#include "device/program.hpp"
#include "device/status.hpp"

namespace hetccl {

void runOnHost(const hetcclCommand& command) {
  const hetcclWork& work = command.work;
  if (command.kind == hetcclCommandReduce) hostReducer(work.type, work.op)(work, -1);
  if (command.kind == hetcclCommandCopy && work.count > 0) {
    for (void* output : std::span(work.outputs, work.outputCount))
      if (output != work.inputs[0]) std::memcpy(output, work.inputs[0], work.count);
  }
  lowerFlag(command.lower);
}

namespace {

struct HostQueue {
  std::list<StoredProgram> programs;  ///< While it has any, one thread runs the queue, or else it is parked.
  bool destroyed = false;             ///< Then it is deleted when its last program ends.

  bool awaits(const uint32_t* flag) {
    return std::ranges::any_of(programs.front().lanes(),
                               [&](auto lane) { return !lane.empty() && lane.front().await == flag; });
  }
};

class HostDevice {
public:
  static HostDevice& of(hetcclDevice* device) { return *reinterpret_cast<HostDevice*>(device); }

  void launch(const hetcclProgram& program, hetcclStream_t stream) {
    StoredProgram stored(program);
    std::unique_lock lock(mutex_);
    HostQueue& queue = queueOf(stream);
    queue.programs.push_back(std::move(stored));
    if (queue.programs.size() == 1) run(queue, lock);
  }

  void copy(void* to, const void* from, size_t bytes, hetcclStream_t stream) {
    const CopyProgram copy(to, from, bytes);
    stream ? launch(copy.program(), stream) : runOnHost(copy.command());
  }

  void resume(const uint32_t* flag) {
    std::unique_lock lock(mutex_);
    const auto waiter = std::ranges::find_if(parked_, [&](HostQueue* queue) { return queue->awaits(flag); });
    if (waiter == parked_.end()) return;
    HostQueue& queue = **waiter;
    parked_.erase(waiter);
    run(queue, lock);
  }

  bool idle(hetcclStream_t stream) {
    const std::lock_guard lock(mutex_);
    return queueOf(stream).programs.empty();
  }

  void destroy(HostQueue* queue) {
    const std::lock_guard lock(mutex_);
    queue->destroyed = true;
    if (queue->programs.empty()) delete queue;
  }

private:
  HostQueue& queueOf(hetcclStream_t stream) { return stream ? *static_cast<HostQueue*>(stream) : defaultQueue_; }

  /// Flags are read under the lock, and resume() takes it after a flag was raised, so a queue never misses one.
  void run(HostQueue& queue, std::unique_lock<std::mutex>& lock) {
    while (!queue.programs.empty()) {
      auto& lanes = queue.programs.front().lanes();
      while (advance(lanes, lock)) continue;
      if (!std::ranges::all_of(lanes, [](auto lane) { return lane.empty(); })) return parked_.push_back(&queue);
      queue.programs.pop_front();
    }
    if (queue.destroyed) delete &queue;
  }

  /// Runs one command of each lane that is ready, and says whether any was.
  static bool advance(std::span<std::span<const hetcclCommand>> lanes, std::unique_lock<std::mutex>& lock) {
    bool advanced = false;
    for (auto& lane : lanes) {
      if (lane.empty() || !mayStart(lane.front())) continue;
      lock.unlock();
      runOnHost(lane.front());
      lock.lock();
      lane = lane.subspan(1);
      advanced = true;
    }
    return advanced;
  }

  std::mutex mutex_;  ///< Guards every queue. It is not held while a command runs.
  HostQueue defaultQueue_;
  std::vector<HostQueue*> parked_;
};

constexpr hetcclPlugin hostFunctions = {
    .version = HETCCL_PLUGIN_VERSION,
    .name = "host",
    .countDevices = [](int* count) { return statusOf([&] { *count = 1; }); },
    .open =
        [](int, const char*, hetcclDevice** device, hetcclDeviceInfo* info) {
          return statusOf([&] {
            *info = {.hostMemory = 1, .reduceTypes = (1U << hetcclNumTypes) - 1, .launches = 1};
            fmt::format_to_n(info->model, sizeof info->model - 1, "processor ({})", hostInstructionSet());
            *device = reinterpret_cast<hetcclDevice*>(new HostDevice);
          });
        },
    .close = [](hetcclDevice* device) { delete &HostDevice::of(device); },
    .allocate = [](hetcclDevice*, size_t bytes, void** memory) -> hetcclStatus {
      return posix_memalign(memory, 4 * KiB, bytes) == 0 ? nullptr : "out of memory";
    },
    .free = [](hetcclDevice*, void* memory) { return statusOf([&] { std::free(memory); }); },
    .copy =
        [](hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
          return statusOf([&] { HostDevice::of(device).copy(to, from, bytes, stream); });
        },
    .createStream = [](hetcclDevice*, hetcclStream_t* stream) { return statusOf([&] { *stream = new HostQueue; }); },
    .destroyStream =
        [](hetcclDevice* device, hetcclStream_t stream) {
          return statusOf([&] { HostDevice::of(device).destroy(static_cast<HostQueue*>(stream)); });
        },
    .queryStream = [](hetcclDevice* device, hetcclStream_t stream,
                      int* idle) { return statusOf([&] { *idle = HostDevice::of(device).idle(stream); }); },
    .isHostMemory = [](hetcclDevice*, const void*) { return 1; },
    .launch = [](hetcclDevice* device, const hetcclProgram* program,
                 hetcclStream_t stream) { return statusOf([&] { HostDevice::of(device).launch(*program, stream); }); },
    .raised = [](hetcclDevice* device, uint32_t* flag) { HostDevice::of(device).resume(flag); },
};

}  // namespace

const hetcclPlugin& hostPlugin() { return hostFunctions; }

}  // namespace hetccl
