#include "program.hpp"

#include "../types.hpp"
#include "base/backoff.hpp"

namespace hetccl::pytorch {
namespace {

/// PyTorch's minimum and maximum let NaN win, but may give either of -0 and +0. Only their sign bits differ.
Tensor extreme(const Tensor& a, const Tensor& b, bool least) {
  Tensor result = least ? at::minimum(a, b) : at::maximum(a, b);
  if (!a.is_floating_point()) return result;
  const Tensor tied = least ? a.view(at::kInt) | b.view(at::kInt) : a.view(at::kInt) & b.view(at::kInt);
  return at::where(a == b, tied.view(at::kFloat), result);
}

Tensor combine(const Tensor& a, const Tensor& b, hetcclRedOp_t op) {
  if (op == hetcclSum) return a + b;
  if (op == hetcclProd) return a * b;
  return extreme(a, b, op == hetcclMin);
}

}  // namespace

uint32_t Program::reduceTypes() { return bitSet({hetcclInt32, hetcclFloat16, hetcclBfloat16, hetcclFloat32}); }

Program::Program(const hetcclProgram& program, const DeviceMemory& memory) : memory_(memory) {
  for (const hetcclLane& lane : std::span(program.lanes, program.laneCount)) {
    Commands& commands = lanes_.emplace_back();
    for (const hetcclCommand& plain : std::span(lane.commands, lane.commandCount)) {
      Command& command = commands.emplace_back(Command{plain});
      if (plain.kind == hetcclCommandNative) command.native = plain.native.comm->group;
      if (plain.kind != hetcclCommandCopy && plain.kind != hetcclCommandReduce) continue;
      command.inputs.assign(plain.work.inputs, plain.work.inputs + plain.work.inputCount);
      command.outputs.assign(plain.work.outputs, plain.work.outputs + plain.work.outputCount);
    }
  }
}

void Program::run(const OwnStream& stream, GenericQueue::State& queue) const {
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < lanes_.size(); ++i) {
    others.push_back(
        std::async(std::launch::async, [&, i] { runLane(lanes_[i], OwnStream(memory_.device()), queue); }));
  }
  if (!lanes_.empty()) runLane(lanes_[0], stream, queue);
  for (auto& other : others) other.get();
}

void Program::runLane(const Commands& lane, const OwnStream& stream, GenericQueue::State& queue) const {
  bool failed = false;
  for (const Command& command : lane) {
    const hetcclCommand& plain = command.plain;
    if (plain.await != nullptr) {
      // Acquires the slot that the flag guards.
      for (Backoff backoff; std::atomic_ref(*plain.await).load(std::memory_order_acquire) != 1;) backoff.pause();
    }
    try {
      if (!failed) execute(command, stream);
      if (!failed && (plain.lower != nullptr || &command == &lane.back())) stream.synchronize();
    } catch (...) {
      // The library waits for all flags, even after an error. They may fall only once no peer believes them.
      if (!queue.failCommunicator) throw;
      queue.fail(currentCause());
      failed = true;
    }
    // Publishes what the lane has written.
    if (plain.lower != nullptr) std::atomic_ref(*plain.lower).store(0, std::memory_order_release);
  }
}

void Program::execute(const Command& command, const OwnStream& stream) const {
  const hetcclCommand& plain = command.plain;
  if (plain.kind == hetcclCommandNative) return command.native->run(plain.native, stream);
  if (plain.kind == hetcclCommandNothing || plain.work.count == 0) return;
  const Tensor values =
      plain.kind == hetcclCommandCopy ? memory_.bytesAt(command.inputs[0], plain.work.count) : reduce(command);
  for (void* output : command.outputs) memory_.store(output, values);
}

Tensor Program::reduce(const Command& command) const {
  const hetcclWork& work = command.plain.work;
  const at::ScalarType type = scalarTypes.at(work.type);
  const at::ScalarType wide = c10::isFloatingType(type) ? at::kFloat : type;
  Tensor result;
  for (int i = 0; i < work.inputCount; ++i) {
    Tensor input = memory_.load(command.inputs[i], work.count, type).to(wide);
    if (i == work.scaledInput) {
      const Tensor scalar = memory_.load(work.deviceScalar != nullptr ? work.deviceScalar : &work.scalar, 1, type);
      input = (input * scalar.to(wide)).to(type).to(wide);
    }
    result = i == 0 ? input : combine(result, input, work.op);
  }
  if (work.divisor > 1) {
    // A tensor on the device, since some devices multiply by the reciprocal of a plain number.
    const Tensor divisor = at::full({1}, work.divisor, result.options());
    result = result.is_floating_point() ? result / divisor : at::div(result, divisor, "trunc");
  }
  return result.to(type);
}

}  // namespace hetccl::pytorch
