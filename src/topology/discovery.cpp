#include "topology/discovery.hpp"

#include <algorithm>
#include <map>

#include "base/interfaces.hpp"
#include "base/wire.hpp"
#include "topology/cores.hpp"

namespace hetccl {
namespace {

struct Description {
  std::string machine;
  std::string hostId;
  std::string hostName;
  CoreShare cores;
  std::vector<Nic> nics;
  std::vector<int> nearest;
  std::string label;
  LocalDevice device;

  void fields(auto& visit) {
    visit(machine, hostId, hostName, cores, nics, nearest, label, device.name, device.vendor, device.arithmetic,
          device.reduceTypes, device.native);
  }
};

/// Numbers keys in the order in which they first appear.
class Numbering {
public:
  /// The key's number, and whether it is new.
  std::pair<int, bool> operator()(const std::string& first, const std::string& second) {
    const auto [entry, isNew] = numbers_.try_emplace({first, second}, static_cast<int>(numbers_.size()));
    return {entry->second, isNew};
  }

private:
  std::map<std::pair<std::string, std::string>, int> numbers_;
};

/// Adds the NICs that the host does not have yet, and returns those that the rank uses.
std::vector<int> mergeNics(Host& host, const Description& rank) {
  std::vector<int> used;
  for (int index = 0; index < std::ssize(rank.nics); ++index) {
    const Nic& nic = rank.nics[index];
    const auto same = [&](const Nic& known) { return known.name == nic.name && known.rdmaPort == nic.rdmaPort; };
    const auto position = std::find_if(host.nics.begin(), host.nics.end(), same) - host.nics.begin();
    if (position == std::ssize(host.nics)) host.nics.push_back(nic);
    if (std::count(rank.nearest.begin(), rank.nearest.end(), index) > 0) used.push_back(static_cast<int>(position));
  }
  return used;
}

void narrow(Cluster& cluster, const LocalDevice& device) {
  cluster.reduceTypes &= device.reduceTypes;
  cluster.native.types &= device.native.types;
  cluster.native.ops &= device.native.ops;
  cluster.native.kinds &= device.native.kinds;
}

}  // namespace

std::string describeSelf(const Settings& settings, const LocalDevice& device, const std::string& controlAddress) {
  const std::vector<Nic> nics = findNics(settings, controlAddress);
  const Description self{.machine = machineIdentity(),
                         .hostId = settings.hostId,
                         .hostName = hostLabel(settings.hostId),
                         .cores = CoreShare::ofThisThread(),
                         .nics = nics,
                         .nearest = nearestNics(nics, device.pciAddress),
                         .label = settings.cluster,
                         .device = device};
  return wire::encode(self);
}

Topology assemble(std::span<const std::string> descriptions) {
  struct Cores {
    CorePool own;
    const CorePool* machine;
  };
  Topology topology;
  Numbering hostNumbers;
  Numbering clusterNumbers;
  std::map<std::string, CorePool> machines;  // By boot id.
  std::vector<Cores> cores;                  // By host.
  for (const std::string& bytes : descriptions) {
    const auto rank = wire::decode<Description>(bytes);
    CorePool& machine = machines[rank.machine.substr(0, rank.machine.find('/'))];
    const auto [host, newHost] = hostNumbers(rank.machine, rank.hostId);
    const auto [cluster, newCluster] = clusterNumbers(rank.device.vendor, rank.label);
    if (newHost) {
      topology.hosts.push_back({rank.hostName});
      cores.push_back({{}, &machine});
    }
    if (newCluster) topology.clusters.push_back({rank.device.vendor, rank.label, rank.device.native});
    machine.add(rank.cores);
    cores[host].own.add(rank.cores);
    narrow(topology.clusters[cluster], rank.device);
    topology.ranks.push_back(
        {host, cluster, rank.device.name, rank.device.arithmetic, mergeNics(topology.hosts[host], rank)});
  }
  for (size_t host = 0; host < cores.size(); ++host) {
    const auto& [own, machine] = cores[host];
    topology.hosts[host].cores = own.cores();
    topology.hosts[host].crowded = own.ranks() > own.cores() || machine->ranks() > machine->cores();
  }
  return topology;
}

Topology decodeTopology(std::string_view bytes, int ranks) {
  auto topology = wire::decode<Topology>(bytes);
  const auto require = [](bool holds) {
    if (!holds) throw Error(hetcclRemoteError, "the topology from rank 0 is malformed");
  };
  int hosts = 0;  // Those that have had a rank so far.
  int clusters = 0;
  for (const RankInfo& rank : topology.ranks) {
    require(rank.host >= 0 && rank.host <= hosts && rank.cluster >= 0 && rank.cluster <= clusters);
    hosts = std::max(hosts, rank.host + 1);
    clusters = std::max(clusters, rank.cluster + 1);
  }
  require(topology.size() == ranks && hosts == std::ssize(topology.hosts) && clusters == std::ssize(topology.clusters));
  for (const RankInfo& rank : topology.ranks) {
    for (const int nic : rank.nics) require(nic >= 0 && nic < std::ssize(topology.hosts[rank.host].nics));
  }
  return topology;
}

}  // namespace hetccl
