#pragma once

#include <atomic>

#include "device/device.hpp"
#include "device/program.hpp"
#include "runtime/binding.hpp"

namespace hetccl {

/// The pinned flags between one operation's commands and the proxy. The device lowers the doorbell when its stream
/// reaches the operation. Each piece of its work then waits at a gate, which the proxy raises when the work's slots are
/// ready, and which the device lowers when the work is done. The last gate holds the stream until all is known to be
/// right. Gates take turns on a few flags.
class Gates {
public:
  static constexpr size_t flagCount = 16;
  static constexpr size_t mostRaised = flagCount - 1;

  Gates(Device& device, uint32_t* flags) : device_(device), flags_(flags) {}

  uint32_t* doorbell() const { return flags_; }
  uint32_t* flag(size_t gate) const { return flags_ + 1 + gate % mostRaised; }

  /// Before each run of the program.
  void arm() { std::atomic_ref(*doorbell()).store(1, std::memory_order_release); }
  bool rung() const { return isLowered(*doorbell()); }

  size_t raised() const { return raised_; }
  void rewind() { raised_ = 0; }
  /// Only if canRaise. It publishes the slots' contents to the device.
  void raise() { device_.raise(*flag(raised_++)); }
  bool canRaise() const { return isLowered(*flag(raised_)); }
  /// Of a gate that was raised, and whose flag has not been raised again. It publishes the device's work to us.
  bool passed(size_t gate) const { return isLowered(*flag(gate)); }

private:
  Device& device_;
  uint32_t* flags_;
  size_t raised_ = 0;
};

/// A call of the vendor's library needs nothing from the proxy, and a signal needs nothing from the device. A step with
/// no operands at all is a fence.
inline bool hasGate(const Step& step) {
  return !step.native && (step.bytes > 0 || (step.inputs.empty() && step.outputs.empty()));
}

/// Such a step has a second gate ahead of its own, at which the device hands its operand to the host.
inline bool reducedByHost(const Step& step, const Binding& binding) {
  return binding.hostChunk != nullptr && step.bytes > 0 && !step.native && binding.computes(step);
}

}  // namespace hetccl
