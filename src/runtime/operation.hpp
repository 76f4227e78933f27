#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "base/backoff.hpp"
#include "base/fifo.hpp"
#include "runtime/device_executor.hpp"
#include "runtime/host_executor.hpp"

namespace hetccl {

struct Lane;

/// One submitted call. The issuing thread fills it in, and the engine has it until it hands it back.
struct Operation {
  explicit Operation(Gates gates) : gates(gates) {}

  Lane* lane = nullptr;
  std::shared_ptr<const Plan> plan;
  Binding binding;

  Gates gates;
  size_t gateCount = 0;   ///< 0: it is on no stream, and its caller waits for `finished`.
  bool early = false;     ///< It may start before its stream gets there, since only gated work touches its buffers.
  Device::Memory bounce;  ///< Stands in for host buffers that the device's commands cannot use.

  uint64_t capture = 0;  ///< Not 0: a graph replays it, until `dropped`.
  std::shared_ptr<std::atomic<bool>> dropped;

  std::atomic<bool> unlaunched = false;  ///< Some of its commands may never run. It orders nothing.
  std::atomic<bool> finished = false;    ///< Publishes its results, and the engine's last use of it.
};

/// Notices when something has stood still.
struct Stall {
  bool moved = true;
  Clock::time_point since;
  bool reached = true;
  Clock::duration looked{};  ///< How long it had stood when it was last looked at, and last noted in the recorder.
  Clock::duration noted{};
  std::optional<Clock::time_point> askingSince;
  bool warned = false;
  bool sawLeave = false;

  Clock::duration duration(Clock::time_point now) {
    if (std::exchange(moved, false)) *this = {false, now, reached};
    return now - since;
  }
};

/// Operations that run one at a time, in order: a communicator's collectives, or the sends to or receives from one
/// peer. Lanes share no channel and no slot, so none waits for another.
struct Lane {
  Lane(Channels& channels, Traffic traffic, const Pools& pools)
      : traffic(traffic), pools(pools), host(channels, traffic, pools), device(channels, traffic, pools) {}

  const Traffic traffic;
  const Pools pools;
  int number = 0;  ///< Request::lane, from before its first call.

  // The rest belongs to the thread that drives the engine.
  uint32_t sequence = 0;
  HostExecutor host;
  DeviceExecutor device;
  Operation* current = nullptr;
  Fifo<Operation*> waiting;
  std::vector<Fifo<Operation*>> graphs;  ///< The operations of each capture, which come round in their order.
  Stall stall;
};

}  // namespace hetccl
