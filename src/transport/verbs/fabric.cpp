#include "transport/verbs/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/wire.hpp"
#include "transport/credit/rails.hpp"

namespace hetccl::net {
namespace {

bool hasRdmaPort(const Topology& topology, Rank rank) {
  return std::ranges::any_of(topology.ranks[rank].nics,
                             [&](int nic) { return !topology.hostOf(rank).nics[nic].rdmaPort.empty(); });
}

}  // namespace

Fabric::Fabric(Control& control, const Topology& topology, const Settings& settings, Device& device,
               std::span<std::byte> slots)
    : topology_(topology),
      settings_(settings),
      device_(device),
      self_(control.rank()),
      slotBytes_(slots.size()),
      offers_(topology.size()) {
  if (!worthOpening()) return;
  const std::vector<std::string> offers = control.allGather(wire::encode(openPorts(slots)));
  std::ranges::transform(offers, offers_.begin(), wire::decode<Offer>);
  for (Offer& offer : offers_) offer.nics.resize(std::min(offer.nics.size(), maxPorts));
}

bool Fabric::worthOpening() const {
  if (!settings_.transports.verbs) return false;
  std::optional<Rank> first;
  for (Rank rank = 0; rank < topology_.size(); ++rank) {
    if (!hasRdmaPort(topology_, rank)) continue;
    if (first && !(settings_.transports.shm && topology_.sameHost(*first, rank))) return true;
    first = first.value_or(rank);
  }
  return false;
}

/// TCP takes over, unless the user has asked for RDMA in particular.
void Fabric::giveUp(const Error& error, Offer& offer) const {
  if (error.code() == hetcclInvalidUsage || !settings_.transports.tcp || !settings_.ibDevices.empty()) {
    throw Error(error.code(), "{} cannot use RDMA: {}", topology_.describe(self_), error.what());
  }
  log(LogLevel::warning, "{} does without RDMA: {}", topology_.describe(self_), error.what());
  offer.failure = error.what();
}

Fabric::Offer Fabric::openPorts(std::span<std::byte> slots) {
  Offer offer;
  std::vector<Port> ports;
  for (const int nic : topology_.ranks[self_].nics) {
    const std::string& name = topology_.hostOf(self_).nics[nic].rdmaPort;
    if (name.empty() || ports.size() == maxPorts) continue;
    try {
      Port port(name, settings_);
      QueuePair(port, 0).address();  // Some RDMA devices have no reliable connections.
      ports.push_back(std::move(port));
      offer.nics.push_back(nic);
    } catch (const Error& error) {
      giveUp(error, offer);
    }
  }
  if (ports.empty()) return offer;
  try {
    regions_ = std::make_shared<Regions>(std::move(ports));
    if (!slots.empty()) hostRegistration_ = regions_->addHostMemory(slots);
  } catch (const Error& error) {
    giveUp(error, offer);
    regions_.reset();
    offer.nics.clear();
    return offer;
  }
  makeDeviceSlots();
  offer.onDevice = deviceSlots_ != nullptr;
  return offer;
}

void Fabric::makeDeviceSlots() {
  if (device_.info().hostMemory != 0 || slotBytes_ == 0) return;
  // Without the export, a device's pointers may be host addresses of a mere shadow, which would register just as well.
  if (device_.plugin().exportDmaBuf == nullptr) {
    whyHostSlots_ = fmt::format("{} does not expose its memory to NICs", device_.name());
    return;
  }
  if (!settings_.ibDeviceMemory) {
    whyHostSlots_ = "HETCCL_IB_DEVICE_MEMORY is off";
    return;
  }
  try {
    deviceSlots_ = device_.allocate(slotBytes_);
    deviceRegistration_ = regions_->addDeviceMemory(deviceSlots(), device_);
    for (const Port& port : regions_->ports()) flushers_.emplace_back(port);
  } catch (const Error& error) {
    whyHostSlots_ = error.what();
    flushers_.clear();
    deviceRegistration_.reset();
    deviceSlots_.reset();
  }
}

std::shared_ptr<void> Fabric::registerBuffer(std::span<std::byte> buffer) {
  if (!regions_ || buffer.empty()) return nullptr;
  if (device_.info().hostMemory != 0 || device_.isHostMemory(buffer.data())) return regions_->addHostMemory(buffer);
  if (!deviceSlots_) return nullptr;
  try {
    return regions_->addDeviceMemory(buffer, device_);
  } catch (const Error& error) {
    log(LogLevel::info, "a registered buffer still goes through slots: {}", error.what());
    return nullptr;
  }
}

std::vector<Fabric::Route> Fabric::routesTo(Rank peer) const {
  const std::vector<int>& ours = offers_[self_].nics;
  const std::vector<int>& theirs = offers_[peer].nics;
  if (ours.empty() || theirs.empty()) return {};
  std::vector<Route> routes;
  double total = 0;
  for (const Rail& rail : orderedRails(topology_, self_, peer)) {
    const size_t from = std::ranges::find(ours, rail.from) - ours.begin();
    const size_t to = std::ranges::find(theirs, rail.to) - theirs.begin();
    if (from == ours.size() || to == theirs.size()) continue;
    routes.push_back({from, to, rail.share});
    total += rail.share;
  }
  for (Route& route : routes) route.share /= total;
  return routes;
}

std::string Fabric::whyNoRouteTo(Rank peer) const {
  if (!settings_.transports.verbs) return "HETCCL_TRANSPORT leaves out verbs";
  for (const Rank rank : {self_, peer}) {
    if (!hasRdmaPort(topology_, rank)) return fmt::format("rank {} has no active RDMA port", rank);
    if (!offers_[rank].failure.empty()) return fmt::format("rank {}: {}", rank, offers_[rank].failure);
  }
  return "their RDMA ports are on different networks";
}

std::string Fabric::describeRoutesTo(Rank peer) const {
  std::vector<std::string> names;
  for (const Route& route : routesTo(peer)) {
    names.push_back(fmt::format("{} -> {} ({:.0f}%)", regions_->ports()[route.ours].describe(),
                                topology_.hostOf(peer).nics[offers_[peer].nics[route.theirs]].rdmaPort,
                                100 * route.share));
  }
  return fmt::format("verbs over {}, slots in {} memory{}{}", fmt::join(names, ", "), deviceSlots_ ? "device" : "host",
                     whyHostSlots_.empty() ? "" : ": ", whyHostSlots_);
}

}  // namespace hetccl::net
