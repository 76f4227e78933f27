#pragma once

#include <hetccl/moe.h>

#include <map>
#include <mutex>

#include "plan/token_schedule.hpp"
#include "runtime/moe/row_mover.hpp"

namespace hetccl {

/// Device memory that is kept for reuse, since freeing it would wait for the device. Its users share a stream's order.
class TablePool {
public:
  explicit TablePool(Device& device) : device_(device) {}

  /// It must not outlive the pool. Any thread may let go of it.
  Device::Memory take(size_t bytes);

private:
  Device& device_;
  std::mutex mutex_;
  std::multimap<size_t, Device::Memory> spare_;
};

/// One rank's part of a mixture of experts: what the ranks have agreed on, and the memory that all routes share.
struct Experts {
  /// Collective.
  Experts(Communicator& communicator, const hetcclMoeConfig_t& config);

  bool fixed() const { return config.maxTokens > 0; }
  /// Whether routes are made without the host.
  bool sortsOnDevice() const { return fixed() && mover.hasKernels(); }
  int32_t firstOwn() const { return firstExperts[communicator.rank()]; }
  /// Each rank's `shares` of `all`, which already holds this rank's.
  void allGather(void* all, const std::vector<size_t>& firstElements, size_t elementBytes, hetcclStream_t stream) const;
  /// Fails the communicator, so that no rank waits for this one, and throws.
  [[noreturn]] void fail(const Error& cause) const;
  /// A copy where the mover wants its tables: in the device's memory, or else null, and the words themselves serve.
  Device::Memory upload(std::span<const int32_t> words, hetcclStream_t stream);

  Communicator& communicator;
  std::shared_ptr<Device> device;  ///< The memory below may outlive the communicator.
  hetcclMoeConfig_t config;
  RowMover mover;
  TablePool tables;
  std::vector<int32_t> firstExperts;  ///< By rank, and then their number.
  std::vector<Rank> owners;           ///< By expert.
  size_t chunk = 0;                   ///< The tokens that each rank starts in a round.
  Device::Memory sendBuffer;
  Device::Memory receiveBuffer;

  // With fixed sizes every token's place is sent to every rank, so one schedule serves all routes.
  std::vector<size_t> fixedFirstTokens;
  TokenSchedule fixedSchedule;
  Device::Memory fixedWords;
  Device::Memory padding;  ///< A rank's choices, all -1, and then the numbers of all ranks' choices.
  Mapping faultPage;       ///< Its first word is hetcclSort::fault.
  Device::Memory faultPin;

private:
  void agree();
  void prepareFixed();
};

}  // namespace hetccl
