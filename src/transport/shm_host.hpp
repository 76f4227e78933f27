#pragma once

#include <memory>
#include <vector>

#include "base/mapping.hpp"
#include "control/control.hpp"
#include "device/device.hpp"
#include "plan/job.hpp"
#include "transport/link.hpp"
#include "transport/shm_channel.hpp"

namespace hetccl {

/// This rank's channels to the other ranks of its host, all in one anonymous segment. Between ranks of one cluster
/// whose devices can map each other's memory, the slots lie in the receiver's device instead.
class ShmHost {
public:
  /// Made by all ranks of the job together. Without `hostSlots`, a pair that cannot use device memory is an error.
  ShmHost(Control& control, const Job& job, Device& device, bool hostSlots);

  /// Null for a rank that shares no memory with this one.
  ShmChannel* channel(Rank peer, Traffic traffic) const { return channels(traffic)[peer]; }
  ShmChannel* const* channels(Traffic traffic) const { return byRank_[static_cast<size_t>(traffic)].data(); }
  /// Numbers the peers that have channels, from 0. Each has a ring in and a ring out.
  size_t indexOf(const ShmChannel& channel) const { return (&channel - channels_.data()) / 2; }
  size_t ringCount() const { return channels_.size(); }
  bool usesDeviceSlots() const { return deviceSlots_ != nullptr; }
  /// The transport toward a peer that has a channel, and why no faster one was taken.
  std::string describePath(Rank peer) const;

  /// Says that this rank's device is about to write leftovers into slots which peers may still be reading.
  void poison() { poisoned_->store(true); }
  /// A call whose last read of a slot comes before a `false` from here has read no leftovers.
  bool poisoned() const {
#ifndef __SANITIZE_THREAD__  // It supports no fences.
    std::atomic_thread_fence(std::memory_order_acquire);
#endif
    return poisoned_->load(std::memory_order_relaxed);
  }

private:
  size_t shuttlesBytes() const { return Staging::shuttles * job_.staging().shuttle; }
  size_t pairBytes() const { return job_.staging().ring + job_.staging().pairRing + 2 * shuttlesBytes(); }
  /// Where the slots from one neighbour lie among those that another receives in.
  size_t slotsOffset(size_t from, size_t to) const { return (from > to ? from - 1 : from) * pairBytes(); }
  /// For each neighbour: its device slots as mapped here, or null. Both ends of a pair get the same answer.
  std::vector<std::byte*> shareDeviceSlots(Control& control, Device& device);

  const Job& job_;
  std::vector<Rank> neighbours_;  ///< With this rank.
  size_t self_ = 0;
  Mapping segment_;
  std::atomic<bool>* poisoned_;
  Device::Memory deviceSlots_;
  std::vector<Device::Memory> mapped_;  ///< Pinned rings, and the neighbours' device slots.
  std::vector<std::string> noIpc_;      ///< By neighbour: why its slots are in host memory.
  std::vector<ShmChannel> channels_;
  std::array<std::vector<ShmChannel*>, 2> byRank_;  ///< By Traffic.
};

}  // namespace hetccl
