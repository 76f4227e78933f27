#pragma once

#include "runtime/exchange.hpp"
#include "runtime/gates.hpp"

namespace hetccl {

/// Runs the proxy's side of a plan whose work a device does: it raises each gate as early as the slots allow, and hands
/// the slots on when the device has lowered it. It leaves the last gate to its caller.
class DeviceExecutor {
public:
  DeviceExecutor(Channels& channels, Traffic traffic, const Pools& pools)
      : pools_(pools), exchange_(channels, traffic) {}

  /// The binding and the gates must last until the plan is finished.
  void start(const Binding& binding, Gates& gates);
  /// Never blocks. Says whether any step moved.
  bool advance();
  bool finished() { return retiring_.done() && exchange_.flushed(); }
  void listAwaited(std::vector<Rank>& peers) { exchange_.listAwaited(issuing_, peers); }

private:
  /// Whether the fault, if there is one to watch, can be judged yet. Throws if it is set. No step may come before:
  /// a peer would take what is sent for right.
  bool checkFault() const;
  bool issue();
  bool retire();
  void reduceOnHost();

  Pools pools_;
  Exchange exchange_;
  Task task_;
  const Binding* binding_ = nullptr;
  Gates* gates_ = nullptr;
  Cursor issuing_;
  Cursor retiring_;
  size_t underWay_ = 0;  ///< Chunks that are issued and not retired.
  size_t passed_ = 0;    ///< Gates that are known to be lowered.
  bool fetching_ = false;
};

}  // namespace hetccl
