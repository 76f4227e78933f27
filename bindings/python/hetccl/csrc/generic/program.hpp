#pragma once

#include "native.hpp"

namespace hetccl::pytorch {

/// A copy of a hetcclProgram, which host threads run with PyTorch's copies and operators.
class Program {
public:
  /// The types that it reduces: those that every accelerator's operators have.
  static uint32_t reduceTypes();

  Program(const hetcclProgram& program, const DeviceMemory& memory);

  /// Each lane has a thread, so none holds up another.
  void run(const OwnStream& stream, GenericQueue::State& queue) const;

private:
  struct Command {
    hetcclCommand plain;  ///< Its pointers to the operands' lists and the native handle have expired.
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    std::shared_ptr<NativeGroup> native;
  };
  using Commands = std::vector<Command>;

  void runLane(const Commands& lane, const OwnStream& stream, GenericQueue::State& queue) const;
  void execute(const Command& command, const OwnStream& stream) const;
  Tensor reduce(const Command& command) const;

  const DeviceMemory& memory_;
  std::vector<Commands> lanes_;
};

}  // namespace hetccl::pytorch
