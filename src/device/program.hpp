#pragma once

#include <hetccl/plugin.h>

#include <atomic>
#include <span>
#include <vector>

namespace hetccl {

inline std::span<const hetcclLane> lanesOf(const hetcclProgram& program) { return {program.lanes, program.laneCount}; }
inline std::span<const hetcclCommand> commandsOf(const hetcclLane& lane) { return {lane.commands, lane.commandCount}; }

/// Acquires what was written before the flag was raised.
inline bool isRaised(uint32_t& flag) { return std::atomic_ref(flag).load(std::memory_order_acquire) == 1; }

inline bool mayStart(const hetcclCommand& command) { return !command.await || isRaised(*command.await); }

/// Releases what the lane has done.
inline void lowerFlag(uint32_t* flag) {
  if (flag) std::atomic_ref(*flag).store(0, std::memory_order_release);
}

/// Acquires what the lane did before it lowered the flag.
inline bool isLowered(uint32_t& flag) { return std::atomic_ref(flag).load(std::memory_order_acquire) == 0; }

inline bool hasWork(const hetcclCommand& command) {
  return command.kind != hetcclCommandNothing && command.kind != hetcclCommandNative;
}

/// The calls of the group that starts with the first of `commands`, which is a native one.
inline std::vector<hetcclNativeCall> nativeGroup(std::span<const hetcclCommand> commands) {
  std::vector calls{commands.front().native};
  for (size_t next = 1; next < commands.size(); ++next) {
    if (commands[next].kind != hetcclCommandNative || commands[next].await || commands[next - 1].lower) break;
    calls.push_back(commands[next].native);
  }
  return calls;
}

/// A single copy, for a plugin whose `copy` goes through its `launch`.
class CopyProgram {
public:
  CopyProgram(void* to, const void* from, size_t bytes) : to_(to), from_(from) { command_.work.count = bytes; }
  CopyProgram(const CopyProgram&) = delete;

  const hetcclCommand& command() const { return command_; }
  const hetcclProgram& program() const { return program_; }

private:
  void* to_;
  const void* from_;
  hetcclCommand command_{.kind = hetcclCommandCopy, .work = {&from_, &to_, 1, 1}};
  hetcclLane lane_{&command_, 1};
  hetcclProgram program_{&lane_, 1};
};

/// A deep copy of a program, for whoever runs it after `launch` has returned.
class StoredProgram {
public:
  explicit StoredProgram(const hetcclProgram& program) {
    const auto lanes = lanesOf(program);
    for (const hetcclLane& lane : lanes)
      commands_.insert(commands_.end(), lane.commands, lane.commands + lane.commandCount);
    keepOperands();
    const hetcclCommand* first = commands_.data();
    for (const hetcclLane& lane : lanes) {
      lanes_.emplace_back(first, lane.commandCount);
      first += lane.commandCount;
    }
  }
  StoredProgram(const StoredProgram&) = delete;
  StoredProgram(StoredProgram&&) = default;

  /// What is left of each lane. The runner shortens these as it goes.
  std::vector<std::span<const hetcclCommand>>& lanes() { return lanes_; }

private:
  void keepOperands() {
    size_t total = 0;
    for (const hetcclCommand& command : commands_)
      if (hasWork(command)) total += command.work.inputCount + command.work.outputCount;
    operands_.reserve(total);  // So that they never move.
    for (hetcclCommand& command : commands_) {
      if (!hasWork(command)) continue;
      hetcclWork& work = command.work;
      void** kept = operands_.data() + operands_.size();
      for (const void* input : std::span(work.inputs, work.inputCount)) operands_.push_back(const_cast<void*>(input));
      operands_.insert(operands_.end(), work.outputs, work.outputs + work.outputCount);
      work.inputs = kept;
      work.outputs = kept + work.inputCount;
    }
  }

  std::vector<hetcclCommand> commands_;
  std::vector<void*> operands_;
  std::vector<std::span<const hetcclCommand>> lanes_;
};

}  // namespace hetccl
