#pragma once

#include <deque>

#include "control/control.hpp"
#include "topology/topology.hpp"
#include "transport/verbs/flusher.hpp"
#include "transport/verbs/regions.hpp"

namespace hetccl::net {

/// A rank's RDMA ports and registered memory, and what it knows of the other ranks'.
class Fabric {
public:
  /// A pair of ports, as indices among those that each end has opened.
  struct Route {
    size_t ours = 0;
    size_t theirs = 0;
    double share = 1;
  };

  /// Made by all ranks together. If no pair of them could use RDMA, it does nothing at all.
  Fabric(Control& control, const Topology& topology, const Settings& settings, Device& device,
         std::span<std::byte> slots);

  /// In the same order on both ends. Empty if the two cannot use RDMA.
  std::vector<Route> routesTo(Rank peer) const;
  std::string whyNoRouteTo(Rank peer) const;
  std::string describeRoutesTo(Rank peer) const;

  /// Whether pieces that the rank posts may lie in device memory, where its host cannot copy to.
  bool receivesOnDevice(Rank rank) const { return offers_[rank].onDevice; }
  std::span<std::byte> deviceSlots() const { return {deviceSlots_.get(), deviceSlots_ ? slotBytes_ : 0}; }
  std::shared_ptr<void> registerBuffer(std::span<std::byte> buffer);

  const Regions& regions() const { return *regions_; }
  Flusher& flusher(size_t port) { return flushers_[port]; }

private:
  struct Offer {
    std::vector<int> nics;  ///< By port.
    bool onDevice = false;
    std::string failure;  ///< Why there are none, or fewer.

    void fields(auto& visit) { visit(nics, onDevice, failure); }
  };

  bool worthOpening() const;
  Offer openPorts(std::span<std::byte> slots);
  void makeDeviceSlots();
  void giveUp(const Error& error, Offer& offer) const;

  const Topology& topology_;
  const Settings& settings_;
  Device& device_;
  const Rank self_;
  const size_t slotBytes_;
  std::vector<Offer> offers_;  // By rank.
  std::string whyHostSlots_;

  std::shared_ptr<Regions> regions_;
  std::deque<Flusher> flushers_;  // By port.
  Device::Memory deviceSlots_;
  std::shared_ptr<void> hostRegistration_;
  std::shared_ptr<void> deviceRegistration_;
};

}  // namespace hetccl::net
