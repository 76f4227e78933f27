#pragma once

#include <bit>

#include "runtime/binding.hpp"
#include "transport/link.hpp"

namespace hetccl {

inline void setArithmetic(hetcclWork& work, const Step& step, const Binding& binding, size_t bytes) {
  work.type = binding.signature.type();
  work.count = bytes >> std::countr_zero(sizeOf(work.type));
  work.op = binding.basicOp();
  work.divisor = binding.divisor(step);
  work.scalar = binding.scalar.bits;
  work.deviceScalar = binding.scalar.onDevice;
}

/// One chunk of one step, with every operand turned into an address.
class Task {
public:
  /// `slots.incoming` and `slots.outgoing` give the addresses of the operands that are peers. What the network moves
  /// straight into or out of the user's buffer, and a copy onto itself, drop out.
  template <class Slots>
  [[gnu::always_inline]] void resolve(const Cursor& cursor, const Binding& binding, Slots& slots) {
    const Step& step = cursor.step();
    bytes = cursor.bytes();
    work.inputCount = work.outputCount = 0;
    work.scaledInput = -1;
    for (const Operand& operand : step.inputs) {
      if (binding.scales(operand)) work.scaledInput = work.inputCount;
      inputs[work.inputCount++] = operand.local() ? binding.at(cursor, operand) : slots.incoming(cursor, operand);
    }
    computes = bytes > 0 && binding.computes(step);
    for (const Operand& operand : step.outputs) {
      void* to = operand.local() ? binding.at(cursor, operand) : slots.outgoing(cursor, operand);
      if (to != nullptr && bytes > 0 && (computes || to != inputs[0] || binding.pages))
        outputs[work.outputCount++] = to;
    }
    work.inputs = inputs.data();
    work.outputs = outputs.data();
    work.count = bytes;
    if (computes) setArithmetic(work, step, binding, bytes);
  }

  size_t bytes = 0;
  bool computes = false;  ///< Otherwise `work` is a copy.
  hetcclWork work{};
  std::array<const void*, HETCCL_MAX_OPERANDS> inputs{};
  std::array<void*, HETCCL_MAX_OPERANDS> outputs{};
};

namespace direct {

inline std::byte* ifReachable(const Cursor& cursor, const Binding& binding, const Operand& operand, const Link& link) {
  std::byte* data = binding.at(cursor, operand);
  const bool allowed = binding.onHost || binding.registered[static_cast<size_t>(operand.place)];
  return allowed && !binding.pages && link.reaches(data, cursor.bytes(), binding.onHost) ? data : nullptr;
}

/// The user's memory into which the link can deliver this step's input, if there is any.
inline std::byte* target(const Cursor& cursor, const Binding& binding, const Link& link) {
  const Step& step = cursor.step();
  if (step.bytes == 0 || binding.computes(step) || step.outputs[0].place != Place::output) return nullptr;
  return ifReachable(cursor, binding, step.outputs[0], link);
}

/// The user's memory out of which the link can send this step's result, if there is any.
inline std::byte* source(const Cursor& cursor, const Binding& binding, const Link& link) {
  const Step& step = cursor.step();
  if (step.bytes == 0) return nullptr;
  if (step.outputs[0].place == Place::output) return ifReachable(cursor, binding, step.outputs[0], link);
  const Operand& from = step.inputs[0];
  const bool lasts =
      from.place == Place::output || (from.place == Place::input && !(binding.inPlace && binding.plan->rereadsInput));
  return lasts && !binding.computes(step) ? ifReachable(cursor, binding, from, link) : nullptr;
}

}  // namespace direct
}  // namespace hetccl
