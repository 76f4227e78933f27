#include "topology/topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

namespace hetccl {
namespace {

double weightOf(const Nic& nic) { return nic.speed > 0 ? nic.speed : assumedSpeed; }

/// A rank's NICs on one network.
struct Ports {
  struct Port {
    int nic;
    double speed;
  };
  std::vector<Port> ports;
  double speed = 0;
  bool rdma = true;
};

std::map<std::string_view, Ports> portsByNetwork(const Topology& topology, Rank rank) {
  std::map<std::string_view, Ports> networks;
  for (const int index : topology.ranks[rank].nics) {
    const Nic& nic = topology.hostOf(rank).nics[index];
    Ports& ports = networks[nic.network];
    ports.ports.push_back({index, weightOf(nic)});
    ports.speed += weightOf(nic);
    ports.rdma &= !nic.rdmaPort.empty();
  }
  return networks;
}

bool leadsOutOf(const Topology& topology, int cluster, std::string_view network) {
  return std::any_of(topology.ranks.begin(), topology.ranks.end(), [&](const RankInfo& rank) {
    const auto onIt = [&](int nic) { return topology.hosts[rank.host].nics[nic].network == network; };
    return rank.cluster != cluster && std::any_of(rank.nics.begin(), rank.nics.end(), onIt);
  });
}

/// Keeps only the preferred ones, if there are any.
template <class T>
void prefer(std::vector<T>& choices, const auto& preferred) {
  if (choices.size() < 2) return;
  std::vector<T> kept;
  std::copy_if(choices.begin(), choices.end(), std::back_inserter(kept), preferred);
  if (!kept.empty()) choices = std::move(kept);
}

/// Lays each end's NICs along the interval from 0 to 1, by speed. Each overlap of two NICs is a rail.
void addRails(std::vector<Rail>& rails, const Ports& from, const Ports& to, double share) {
  double fromStart = 0;
  for (const auto& source : from.ports) {
    const double fromEnd = fromStart + source.speed / from.speed;
    double toStart = 0;
    for (const auto& target : to.ports) {
      const double toEnd = toStart + target.speed / to.speed;
      const double overlap = std::min(fromEnd, toEnd) - std::max(fromStart, toStart);
      if (overlap > 1e-9) rails.push_back({source.nic, target.nic, share * overlap});
      toStart = toEnd;
    }
    fromStart = fromEnd;
  }
}

/// By rank: its part of the NICs that lead to other clusters, by RDMA or by any means.
std::vector<double> outwardSpeeds(const Topology& topology, bool onlyRdma) {
  std::map<std::string_view, std::set<int>> clustersOn;
  std::map<const Nic*, int> users;
  for (const RankInfo& rank : topology.ranks) {
    for (const int index : rank.nics) {
      const Nic& nic = topology.hosts[rank.host].nics[index];
      if (onlyRdma && nic.rdmaPort.empty()) continue;
      clustersOn[nic.network].insert(rank.cluster);
      ++users[&nic];
    }
  }
  std::vector<double> speeds(topology.ranks.size());
  for (Rank rank = 0; rank < topology.size(); ++rank) {
    for (const int index : topology.ranks[rank].nics) {
      const Nic& nic = topology.hostOf(rank).nics[index];
      if (users.contains(&nic) && clustersOn[nic.network].size() > 1) speeds[rank] += weightOf(nic) / users[&nic];
    }
  }
  return speeds;
}

}  // namespace

std::string Topology::describe(Rank rank) const {
  return fmt::format("rank {} ({}, {})", rank, hostOf(rank).name, ranks[rank].device);
}

std::vector<Rail> railsBetween(const Topology& topology, Rank from, Rank to) {
  const auto sources = portsByNetwork(topology, from);
  const auto targets = portsByNetwork(topology, to);
  std::vector<std::string_view> networks;
  for (const auto& [network, ports] : sources) {
    if (targets.contains(network)) networks.push_back(network);
  }
  prefer(networks, [&](std::string_view network) { return sources.at(network).rdma && targets.at(network).rdma; });
  if (topology.sameCluster(from, to)) {
    const int cluster = topology.ranks[from].cluster;
    prefer(networks, [&](std::string_view network) { return !leadsOutOf(topology, cluster, network); });
  }
  const auto capacity = [&](std::string_view network) {
    return std::min(sources.at(network).speed, targets.at(network).speed);
  };
  double total = 0;
  for (const std::string_view network : networks) total += capacity(network);
  std::vector<Rail> rails;
  for (const std::string_view network : networks) {
    addRails(rails, sources.at(network), targets.at(network), capacity(network) / total);
  }
  return rails;
}

std::vector<double> borderSpeeds(const Topology& topology) {
  std::vector<double> speeds(topology.ranks.size(), assumedSpeed);
  if (topology.hosts.size() == 1) return speeds;
  for (const bool onlyRdma : {false, true}) {
    const std::vector<double> outward = outwardSpeeds(topology, onlyRdma);
    std::vector<bool> decided(topology.clusters.size());
    for (Rank rank = 0; rank < topology.size(); ++rank) {
      if (outward[rank] > 0) decided[topology.ranks[rank].cluster] = true;
    }
    for (Rank rank = 0; rank < topology.size(); ++rank) {
      if (decided[topology.ranks[rank].cluster]) speeds[rank] = outward[rank];
    }
  }
  return speeds;
}

}  // namespace hetccl
