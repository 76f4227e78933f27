#pragma once

#include <array>
#include <memory>

#include "device/host_reduce.hpp"
#include "plan/cursor.hpp"
#include "plan/pages.hpp"
#include "plan/signature.hpp"

namespace hetccl {

/// The scalar of a pre-multiplied sum, as hetcclWork has it.
struct Scalar {
  uint64_t bits = 0;
  const void* onDevice = nullptr;
};

/// A call's buffers, by Place.
using Memory = std::array<std::byte*, 3>;

/// What ties a plan to one call: its memory and its arithmetic.
struct Binding {
  const Plan* plan = nullptr;
  Signature signature;
  Memory memory{};
  bool onHost = true;  ///< The executor's own thread does the work, not a device.
  bool inPlace = false;
  bool streams = false;              ///< The output is too large for the cache.
  std::array<bool, 2> registered{};  ///< The input and the output.
  int ranks = 1;
  Scalar scalar;
  HostReducer reducer = nullptr;   ///< For a call that reduces.
  std::byte* hostChunk = nullptr;  ///< Set if the host reduces for the device: room for a chunk, after a cache line.
  std::shared_ptr<const Pages> pages;  ///< If set, where a send's input or a receive's output really lies.
  uint32_t* fault = nullptr;           ///< As in Request.

  std::byte* at(const Cursor& cursor, const Operand& operand) const {
    return memory[static_cast<size_t>(operand.place)] + cursor.offset(operand);
  }

  Signature signatureOf(const Step& step) const {
    return step.signedCount ? signature.withCount(*step.signedCount) : signature;
  }

  hetcclRedOp_t basicOp() const { return signature.op() >= hetcclAvg ? hetcclSum : signature.op(); }
  bool scales(const Operand& operand) const { return signature.op() == preMulSum && operand.place == Place::input; }
  int divisor(const Step& step) const { return step.finishes && signature.op() == hetcclAvg ? ranks : 1; }
  /// Whether the step is more than a copy.
  bool computes(const Step& step) const {
    return step.inputs.size() > 1 || scales(step.inputs[0]) || divisor(step) > 1;
  }
};

}  // namespace hetccl
