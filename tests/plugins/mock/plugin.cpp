#include <algorithm>
#include <list>

#include "base/error.hpp"
#include "base/types.hpp"
#include "device/program.hpp"
#include "device/status.hpp"
#include "plugins/mock/rows.hpp"
#include "plugins/mock/stream.hpp"

namespace hetccl::mock {
namespace {

// They order nothing.
std::atomic<size_t> reductionCount = 0;
std::atomic<size_t> nativeCallCount = 0;

class MockDevice {
public:
  static MockDevice& of(hetcclDevice* device) { return *reinterpret_cast<MockDevice*>(device); }
  explicit MockDevice(int index) : variant_(Variant(index % variantCount)) {}

  hetcclDeviceInfo info() const {
    return {.model = "mock",
            .reduceTypes = variant_ <= kernelOnly ? (1U << hetcclNumTypes) - 1 : 0,
            .launches = variant_ < copiesOnly,
            .copiesRows = variant_ <= kernelOnly};
  }

  void requireNative() const {
    if (variant_ != kernelAndNative && variant_ != nativeOnly && variant_ != copiesAndNative)
      throw Error(hetcclSystemError, "this variant has no collective library");
  }

  Pins& pins() { return pins_; }
  Stream& stream(hetcclStream_t given) { return given ? *static_cast<Stream*>(given) : defaultStream_; }

  /// As with CUDA, what was enqueued still runs.
  void destroyStream(hetcclStream_t given) {
    const std::lock_guard lock(mutex_);
    retired_.emplace_back(static_cast<Stream*>(given));
    retired_.remove_if([](const auto& stream) { return stream->empty(); });
  }

  void enqueue(const hetcclProgram& program, hetcclStream_t given) {
    auto job = std::make_shared<Job>();
    for (const hetcclLane& lane : std::span(program.lanes, program.laneCount)) {
      auto& steps = job->lanes.emplace_back();
      for (std::span left(lane.commands, lane.commandCount); !left.empty();) {
        steps.push_back(prepare(left));
        left = left.subspan(std::max<size_t>(steps.back().group.size(), 1));
      }
    }
    if (program.release) job->release = {job.get(), [program](void*) { program.release(program.releaseContext); }};
    stream(given).enqueue(std::move(job));
  }

  template <class Work>
  static hetcclStatus enqueueRows(hetcclDevice* device, const Work* work, hetcclStream_t given) {
    return statusOf([&] {
      auto job = std::make_shared<Job>();
      job->lanes.emplace_back().push_back({.rowKernel = rowKernel(*work, of(device).pins_)});
      of(device).stream(given).enqueue(std::move(job));
    });
  }

private:
  /// The step that starts with the first of `commands`.
  Step prepare(std::span<const hetcclCommand> commands) {
    Step step{commands.front()};
    if (step.command.kind == hetcclCommandNative) {
      for (const hetcclNativeCall& call : nativeGroup(commands)) step.group.emplace_back(call, pins_);
      step.command.lower = commands[step.group.size() - 1].lower;
      nativeCallCount += step.group.size();
    }
    for (uint32_t* flag : {step.command.await, step.command.lower})
      if (flag) pins_.reach(flag, sizeof *flag, "a flag");
    if (step.command.kind == hetcclCommandRows) step.rowKernel = rowKernel(step.command, pins_);
    if (hasWork(step.command)) prepareOperands(step);
    return step;
  }

  void prepareOperands(Step& step) {
    hetcclWork& work = step.command.work;
    const bool reduces = step.command.kind == hetcclCommandReduce;
    if (reduces && info().reduceTypes == 0) throw Error(hetcclInvalidUsage, "this variant has no reduce kernel");
    const auto place = [&](const void* operand) {
      if (reduces) return pins_.reach(operand, work.count * sizeOf(work.type), "an operand of a reduction");
      void* backing = backingOf(operand, work.count);
      return backing ? backing : const_cast<void*>(operand);
    };
    std::ranges::transform(std::span(work.inputs, work.inputCount), std::back_inserter(step.inputs), place);
    std::ranges::transform(std::span(work.outputs, work.outputCount), std::back_inserter(step.outputs), place);
    if (reduces && work.deviceScalar) work.deviceScalar = pins_.reach(work.deviceScalar, sizeOf(work.type), "a scalar");
    reductionCount += reduces;
  }

  Variant variant_;
  Pins pins_;
  Stream defaultStream_;
  std::mutex mutex_;
  std::list<std::unique_ptr<Stream>> retired_;
};

hetcclStatus openMock(int index, const char*, hetcclDevice** device, hetcclDeviceInfo* info) {
  return statusOf([&] {
    *device = reinterpret_cast<hetcclDevice*>(new MockDevice(index));
    *info = MockDevice::of(*device).info();
  });
}

hetcclStatus copyOnMock(hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
  return statusOf([&] { MockDevice::of(device).enqueue(CopyProgram(to, from, bytes).program(), stream); });
}

hetcclStatus launchOnMock(hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream) {
  if (!MockDevice::of(device).info().launches) return "this variant cannot launch";
  return statusOf([&] { MockDevice::of(device).enqueue(*program, stream); });
}

hetcclStatus loadNative(hetcclDevice* device, hetcclNativeInfo* info) {
  *info = nativeInfo();
  return statusOf([&] { MockDevice::of(device).requireNative(); });
}

hetcclStatus createNative(hetcclDevice* device, const void* id, int size, int rank, hetcclNative** comm) {
  return statusOf([&] {
    MockDevice::of(device).requireNative();
    *comm = reinterpret_cast<hetcclNative*>(new NativeHandle(std::make_shared<Communicator>(id, size, rank)));
  });
}

hetcclStatus runNative(hetcclDevice* device, const hetcclNativeCall* calls, size_t count, hetcclStream_t stream) {
  return statusOf([&] {
    std::vector<hetcclCommand> commands;
    for (const hetcclNativeCall& call : std::span(calls, count))
      commands.push_back({.kind = hetcclCommandNative, .native = call});
    const hetcclLane lane{commands.data(), count};
    MockDevice::of(device).enqueue({&lane, 1}, stream);
  });
}

void destroyNative(hetcclNative* comm, int abort) {
  std::unique_ptr<NativeHandle> handle(&handleOf(comm));
  if (!abort) return;
  // A program that another thread is still launching may name it.
  static std::mutex mutex;
  static auto* const aborted = new std::vector<std::unique_ptr<NativeHandle>>;
  (*handle)->aborted = true;
  const std::lock_guard lock(mutex);
  aborted->push_back(std::move(handle));
}

constexpr hetcclPlugin mockFunctions = {
    .version = HETCCL_PLUGIN_VERSION,
    .name = "mock",
    .countDevices = [](int* count) { return statusOf([&] { *count = deviceCount; }); },
    .open = openMock,
    .close = [](hetcclDevice* device) { delete &MockDevice::of(device); },
    .allocate = [](hetcclDevice*, size_t bytes,
                   void** memory) { return statusOf([&] { *memory = allocateMemory(bytes); }); },
    .free = [](hetcclDevice*, void* memory) { return statusOf([&] { releaseMemory(memory); }); },
    .copy = copyOnMock,
    .createStream = [](hetcclDevice*, hetcclStream_t* stream) { return statusOf([&] { *stream = new Stream; }); },
    .destroyStream =
        [](hetcclDevice* device, hetcclStream_t stream) {
          return statusOf([&] { MockDevice::of(device).destroyStream(stream); });
        },
    .queryStream = [](hetcclDevice* device, hetcclStream_t stream,
                      int* idle) { return statusOf([&] { *idle = MockDevice::of(device).stream(stream).idle(); }); },
    .isHostMemory = [](hetcclDevice*, const void* memory) -> int { return !backingOf(memory, 0); },
    .pin = [](hetcclDevice* device, void* memory,
              size_t bytes) { return statusOf([&] { MockDevice::of(device).pins().pin(memory, bytes); }); },
    .unpin = [](hetcclDevice* device, void* memory) { MockDevice::of(device).pins().unpin(memory); },
    .launch = launchOnMock,
    .captureId =
        [](hetcclDevice* device, hetcclStream_t stream, uint64_t* id) {
          return statusOf([&] { *id = MockDevice::of(device).stream(stream).captureId(); });
        },
    .exportIpc = [](hetcclDevice*, void* memory,
                    hetcclIpcHandle* handle) { return statusOf([&] { *handle = exportMemory(memory); }); },
    .openIpc = [](hetcclDevice*, const hetcclIpcHandle* handle,
                  void** memory) { return statusOf([&] { *memory = openMemory(*handle); }); },
    .closeIpc = [](hetcclDevice*, void* memory) { releaseMemory(memory); },
    .nativeLoad = loadNative,
    .nativeMakeId = [](hetcclDevice*, void* id) { return statusOf([&] { makeNativeId(id); }); },
    .nativeCreate = createNative,
    .nativeRun = runNative,
    .nativeCheck = [](hetcclNative* comm) -> hetcclStatus {
      return handleOf(comm)->mismatched ? "the ranks' calls do not match" : nullptr;
    },
    .nativeDestroy = destroyNative,
    .fan = MockDevice::enqueueRows<hetcclFan>,
    .sort = MockDevice::enqueueRows<hetcclSort>,
};

}  // namespace

Counts counts() { return {reductionCount, nativeCallCount}; }

}  // namespace hetccl::mock

const hetcclPlugin* hetcclGetPlugin() { return &hetccl::mock::mockFunctions; }
