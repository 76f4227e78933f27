#pragma once

#include "base/mapping.hpp"
#include "device/device.hpp"
#include "plan/call.hpp"
#include "plan/job.hpp"

namespace hetccl {

/// This rank's share of the staging budget, apart from the rings of its host.
class StagingMemory {
public:
  StagingMemory(const Job& job, Rank self, Device& device) : staging_(job.staging()), ranks_(job.size()) {
    const int cluster = job.clusterOf(self);
    for (int type = 0; type < hetcclNumTypes && !device.isHost(); ++type) {
      if (job.reduceWay(cluster, static_cast<hetcclDataType_t>(type)) != ReduceWay::kernel) hostReduces_ |= 1U << type;
    }
    const size_t chunkBytes = hostReduces_ != 0 ? cacheLine + staging_.chunk : 0;
    host_ = Mapping(roundUp(slotBytes() + staging_.scratch + chunkBytes, 4 * KiB));
    pinned_ = device.pin(host_.bytes());
    if (job.native(cluster)) deviceScratch_ = device.allocate(staging_.scratch);
  }

  std::span<std::byte> networkSlots() const { return host_.bytes().first(slotBytes()); }
  /// A vendor's library takes only device memory.
  std::byte* scratch(bool native) const { return native ? deviceScratch_.get() : host_.data() + slotBytes(); }
  /// Null if the device reduces this type itself.
  std::byte* hostChunk(hetcclDataType_t type) const {
    return (hostReduces_ >> type & 1) != 0 ? scratch(false) + staging_.scratch : nullptr;
  }

  Extent sendPool() const { return {0, staging_.pool}; }
  Extent receivePool() const { return {staging_.pool, staging_.pool}; }

  /// The slots of one more peer and direction, for good. A rank mostly talks to a few peers, so the first get more.
  Extent takePairPool() {
    constexpr size_t favoured = 8;
    const size_t lanes = 2 * std::max(1, ranks_ - 1);
    const size_t share = lanes <= favoured ? lanes : 2 * (pairPools_++ < favoured ? favoured : lanes);
    const Extent pool{2 * staging_.pool + pairPoolUsed_, roundDown(staging_.pairPool / share, cacheLine)};
    pairPoolUsed_ += pool.bytes;
    return pool;
  }

private:
  size_t slotBytes() const { return 2 * staging_.pool + staging_.pairPool; }

  Staging staging_;
  int ranks_;
  uint32_t hostReduces_ = 0;
  Mapping host_;
  Device::Memory pinned_;
  Device::Memory deviceScratch_;
  size_t pairPools_ = 0;
  size_t pairPoolUsed_ = 0;
};

}  // namespace hetccl
