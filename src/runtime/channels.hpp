#pragma once

#include <span>

#include "base/counter.hpp"
#include "diagnosis/tracer.hpp"
#include "plan/call.hpp"
#include "transport/network.hpp"
#include "transport/shm_host.hpp"

namespace hetccl {

struct Counters {
  // Bytes sent or received, by the memory that they passed through on this rank.
  Counter hostStaged;
  Counter deviceStaged;
  Counter unstaged;
  Counter peakStaged;  ///< The most of `posted`.
  Counter peakFanIn;   ///< The most receives of an all-to-all that were under way at once.
  size_t posted = 0;   ///< The bytes of network receives that are posted and not yet consumed. Only the driver uses it.
};

/// Every way from this rank to its peers.
struct Channels {
  const Job& job;
  Rank self;
  ShmHost& shm;
  Network* network;            ///< Null if all ranks share memory.
  std::span<std::byte> slots;  ///< For the network, in host memory.
  Tracer* tracer;              ///< Null unless chunks are traced.
  Counters counters;

  std::string describePath(Rank peer) const {
    return job.sharesMemory(self, peer) ? shm.describePath(peer) : network->describePath(peer);
  }

  std::byte* slot(const Link& link, size_t offset) const {
    return (link.usesDeviceSlots() ? network->deviceSlots() : slots).data() + offset;
  }
};

/// The parts of Channels::slots that one sequence of steps has to itself.
struct Pools {
  Extent send;
  Extent receive;
};

}  // namespace hetccl
