#include "lane.hpp"

#include <algorithm>
#include <vector>

#include "base/backoff.hpp"
#include "native.hpp"
#include "pins.hpp"

namespace hetccl::gpu {
namespace {

void awaitOnHost(void* flag) {
  for (Backoff backoff; !isRaised(*static_cast<uint32_t*>(flag));) backoff.pause();
}

void lowerOnHost(void* flag) { lowerFlag(static_cast<uint32_t*>(flag)); }

/// Holds back flag operations and native calls, so that neighbours go to the vendor in one call. At most one of the
/// two lists is ever filled.
class LaneWriter {
public:
  LaneWriter(Gates gates, KernelLauncher& kernels, Stream stream) : gates_(gates), kernels_(kernels), stream_(stream) {}

  void add(const hetcclCommand& command) {
    if (command.await) addFlag({command.await, true});
    if (command.kind == hetcclCommandNative) {
      flushFlags();
      calls_.push_back(command.native);
    } else if (command.kind == hetcclCommandNothing || command.work.count == 0) {
      flushCalls();  // Even an empty command parts two groups of native calls.
    } else {
      flush();
      command.kind == hetcclCommandCopy ? copy(command) : kernels_.work(command, stream_);
    }
    if (command.lower) addFlag({command.lower, false});
  }

  void flush() {
    flushFlags();
    flushCalls();
  }

private:
  void addFlag(FlagOperation operation) {
    flushCalls();
    flags_.push_back(operation);
  }

  void flushCalls() {
    if (!calls_.empty()) runNative(calls_, stream_);
    calls_.clear();
  }

  void flushFlags() {
    if (flags_.empty()) return;
    switch (gates_) {
      case Gates::flags: gateByStream(); break;
      case Gates::callback: gateByCallbacks(); break;
      case Gates::kernel: gateByKernel(); break;
    }
    flags_.clear();
  }

  void gateByStream() {
    for (FlagOperation& operation : flags_) operation.flag = onDevice(operation.flag);
    vendor::enqueueFlags(stream_, flags_);
  }

  void gateByCallbacks() {
    for (const FlagOperation& operation : flags_) {
      operation.awaits ? vendor::enqueueCallback<awaitOnHost>(stream_, operation.flag)
                       : vendor::enqueueCallback<lowerOnHost>(stream_, operation.flag);
    }
  }

  void gateByKernel() {
    std::vector<hetcclCommand> commands(flags_.size());
    for (size_t i = 0; i < flags_.size(); ++i) {
      (flags_[i].awaits ? commands[i].await : commands[i].lower) = flags_[i].flag;
    }
    const hetcclLane lane{commands.data(), commands.size()};
    kernels_.poll({&lane, 1}, stream_);
  }

  void copy(const hetcclCommand& command) {
    const void* input = command.work.inputs[0];
    for (void* const& output : std::span(command.work.outputs, command.work.outputCount)) {
      if (output == input) continue;
      if (pinnedAlias(input) && pinnedAlias(output)) {
        // The runtime would do this copy on the calling thread, once the stream has drained.
        hetcclCommand single = command;
        single.work.outputs = &output;
        single.work.outputCount = 1;
        kernels_.work(single, stream_);
      } else {
        enqueueCopy(output, input, command.work.count, stream_);
      }
    }
  }

  Gates gates_;
  KernelLauncher& kernels_;
  Stream stream_;
  std::vector<FlagOperation> flags_;
  std::vector<hetcclNativeCall> calls_;
};

bool isUsersHostMemory(const void* memory) {
  return !pinnedAlias(memory) && vendor::kindOf(memory) != MemoryKind::device;
}

bool isBeyondKernels(const hetcclCommand& command) {
  if (command.kind != hetcclCommandCopy) return command.kind == hetcclCommandNative;
  const hetcclWork& work = command.work;
  return work.count > 0 && (isUsersHostMemory(work.inputs[0]) ||
                            std::any_of(work.outputs, work.outputs + work.outputCount, isUsersHostMemory));
}

}  // namespace

void enqueueCopy(void* to, const void* from, size_t bytes, Stream stream) {
  // The runtime may read pageable memory at once, before the stream's earlier work has written it.
  if (!pinnedAlias(from) && vendor::kindOf(from) == MemoryKind::pageable && vendor::captureId(stream) == 0) {
    GPU_CALL(StreamSynchronize, stream);
  }
  GPU_CALL(MemcpyAsync, to, from, bytes, GPU(MemcpyDefault), stream);
}

bool needsStream(const hetcclLane& lane) { return std::ranges::any_of(commandsOf(lane), isBeyondKernels); }

void enqueueLane(const hetcclLane& lane, Gates gates, KernelLauncher& kernels, Stream stream) {
  if (gates == Gates::kernel && !needsStream(lane)) return kernels.poll({&lane, 1}, stream);
  LaneWriter writer(gates, kernels, stream);
  for (const hetcclCommand& command : commandsOf(lane)) writer.add(command);
  writer.flush();
}

}  // namespace hetccl::gpu
