#include "lane.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/backoff.hpp"
#include "native.hpp"
#include "pins.hpp"

namespace hetccl::gpu {
namespace {

void awaitOnHost(void* flag) {
  // What the flag announces comes before the commands that the stream then runs.
  const std::atomic_ref raised(*static_cast<uint32_t*>(flag));
  for (Backoff backoff; raised.load(std::memory_order_acquire) != 1;) backoff.pause();
}

void lowerOnHost(void* flag) {
  // The stream's earlier work comes before the flag.
  std::atomic_ref(*static_cast<uint32_t*>(flag)).store(0, std::memory_order_release);
}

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
    } else if (command.kind != hetcclCommandNothing && command.work.count > 0) {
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
    const std::span outputs(command.work.outputs, command.work.outputCount);
    // The runtime copies from host to host on the calling thread, once the stream has drained.
    if (pinnedAlias(input) && std::any_of(outputs.begin(), outputs.end(), pinnedAlias)) {
      return kernels_.work(command, stream_);
    }
    for (void* output : outputs) {
      if (output != input) GPU_CALL(MemcpyAsync, output, input, command.work.count, GPU(MemcpyDefault), stream_);
    }
  }

  Gates gates_;
  KernelLauncher& kernels_;
  Stream stream_;
  std::vector<FlagOperation> flags_;
  std::vector<hetcclNativeCall> calls_;
};

}  // namespace

bool hasNativeCommand(const hetcclLane& lane) {
  return std::any_of(lane.commands, lane.commands + lane.commandCount,
                     [](const hetcclCommand& command) { return command.kind == hetcclCommandNative; });
}

void enqueueLane(const hetcclLane& lane, Gates gates, KernelLauncher& kernels, Stream stream) {
  if (gates == Gates::kernel && !hasNativeCommand(lane)) return kernels.poll({&lane, 1}, stream);
  LaneWriter writer(gates, kernels, stream);
  for (const hetcclCommand& command : commandsOf(lane)) writer.add(command);
  writer.flush();
}

}  // namespace hetccl::gpu
