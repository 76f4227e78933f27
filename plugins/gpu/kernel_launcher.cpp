#include "kernel_launcher.hpp"

#include <algorithm>
#include <cstring>

#include "base/types.hpp"
#include "pins.hpp"

namespace hetccl::gpu {
namespace {

/// Up to here one block is quicker than a team, which meets after every step.
constexpr size_t bytesPerPollingBlock = 32 * KiB;

size_t bytesOf(const hetcclCommand& command) {
  if (!hasWork(command)) return 0;
  if (command.kind == hetcclCommandRows) return command.work.count * command.rows.count * command.work.inputCount;
  return command.work.count * (command.kind == hetcclCommandCopy ? 1 : sizeOf(command.work.type));
}

size_t wordsOf(const hetcclCommand& command) {
  const int operands = hasWork(command) ? command.work.inputCount + command.work.outputCount : 0;
  return StepWords::count - std::size(Work{}.operands) + operands;
}

void writeList(std::span<const hetcclLane> lanes, uint64_t* list) {
  auto at = static_cast<uint32_t>(lanes.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    list[lane] = at;
    const auto commands = commandsOf(lanes[lane]);
    for (uint32_t ordinal = 0; ordinal < commands.size(); ++ordinal) {
      const hetcclCommand& command = commands[ordinal];
      const auto end = static_cast<uint32_t>(at + wordsOf(command));
      const Step step{onDevice(command.await), onDevice(command.lower), ordinal,
                      ordinal + 1 < commands.size() ? end : 0, toWork(command)};
      std::memcpy(list + at, &step, (end - at) * sizeof(uint64_t));
      at = end;
    }
  }
}

void launchKernel(const void* kernel, size_t blocks, void* argument, Stream stream) {
  GPU_CALL(LaunchKernel, kernel, dim3(blocks), dim3(blockThreads), &argument, 0, stream);
}

}  // namespace

Work toWork(const hetcclCommand& command) {
  Work work{.bytes = bytesOf(command), .type = Work::copy};
  if (!hasWork(command)) return work;
  const hetcclWork& given = command.work;
  if (std::min(given.inputCount, given.outputCount) < 1 ||
      std::max(given.inputCount, given.outputCount) > HETCCL_MAX_OPERANDS) {
    throw std::runtime_error("a command needs 1 to " + std::to_string(HETCCL_MAX_OPERANDS) + " inputs and outputs");
  }
  const auto operand = [](const void* memory) { return static_cast<uint8_t*>(onDevice(const_cast<void*>(memory))); };
  work.inputCount = given.inputCount;
  work.outputCount = given.outputCount;
  std::transform(given.inputs, given.inputs + given.inputCount, work.operands, operand);
  std::transform(given.outputs, given.outputs + given.outputCount, work.operands + given.inputCount, operand);
  if (command.kind == hetcclCommandRows) {
    work.type = Work::copyRows;
    work.bytes = given.count;
    work.rows = command.rows;
  }
  if (command.kind == hetcclCommandReduce) {
    work.type = given.type;
    work.op = given.op;
    work.divisor = given.divisor;
    work.scaledInput = given.scaledInput;
    work.scalar = given.scalar;
    work.deviceScalar = onDevice(given.deviceScalar);
  }
  return work;
}

void launchTables(TableWork work, Stream stream) {
  const size_t blocks = work.sorts ? work.sort.buckets : divideUp(work.fan.count * work.packsPerRow, blockThreads);
  work.sort.fault = onDevice(work.sort.fault);
  launchKernel(tableKernel(), std::clamp<size_t>(blocks, 1, 1 << 20), &work, stream);
}

KernelLauncher::KernelLauncher(int multiprocessors)
    : workBlocks_(multiprocessors), pollingBlocks_(std::clamp<unsigned>(multiprocessors / 2, 1, maxPollingBlocks)) {
  const OwnedStream stream = createStream();
  const hetcclCommand nothing{};
  const hetcclLane lane{&nothing, 1};
  work(nothing, stream.get());
  poll({&lane, 1}, stream.get());
  launchTables({}, stream.get());
  // The runtime has kernels of its own for these two.
  const auto list = pool_.take(0);
  GPU_CALL(MemsetAsync, list->counters, 0, 2 * sizeof(uint32_t), stream.get());
  GPU_CALL(MemcpyAsync, list->counters + 1, list->counters, sizeof(uint32_t), GPU(MemcpyDefault), stream.get());
  GPU_CALL(StreamSynchronize, stream.get());
}

void KernelLauncher::work(const hetcclCommand& command, Stream stream) const {
  Step step{.work = toWork(command)};
  const size_t blocks = divideUp(bytesOf(command), size_t{blockThreads} * Pack::size);
  launchKernel(workKernel(), std::clamp<size_t>(blocks, 1, workBlocks_), &step, stream);
}

void KernelLauncher::poll(std::span<const hetcclLane> lanes, Stream stream) {
  if (const size_t most = size_t{pollingBlocks_} * maxLanesPerBlock; lanes.size() > most) {
    throw std::runtime_error("a group may have " + std::to_string(most) + " transfers under way on this device, not " +
                             std::to_string(lanes.size()));
  }
  size_t words = lanes.size() + StepWords::count;
  size_t largest = 0;
  for (const hetcclLane& lane : lanes) {
    for (const hetcclCommand& command : commandsOf(lane)) {
      words += wordsOf(command);
      largest = std::max(largest, bytesOf(command));
    }
  }
  const size_t teams = std::min<size_t>(lanes.size(), pollingBlocks_);
  const size_t teamSize = std::clamp<size_t>(divideUp(largest, bytesPerPollingBlock), 1, pollingBlocks_ / teams);

  const auto list = pool_.take(words);
  writeList(lanes, list->words);
  const bool captured = vendor::captureId(stream) != 0;
  if (captured) vendor::keepWithGraph(stream, list);
  if (teamSize > 1) GPU_CALL(MemsetAsync, list->counters, 0, teams * sizeof(uint32_t), stream);
  Polling polling{list->words, list->counters, list->finished, static_cast<uint32_t>(lanes.size()),
                  static_cast<uint32_t>(teamSize)};
  launchKernel(pollingKernel(), teams * teamSize, &polling, stream);
  if (!captured) list->runningBlocks = teams * teamSize;
}

}  // namespace hetccl::gpu
