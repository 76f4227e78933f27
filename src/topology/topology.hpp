#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/types.hpp"

namespace hetccl {

/// A network port of a host: an IP interface, an RDMA port, or (RoCE) both.
struct Nic {
  std::string name;                    ///< The interface, or else the RDMA port.
  std::string rdmaPort;                ///< Such as mlx5_0:1. Empty without RDMA.
  std::vector<std::string> addresses;  ///< With their prefix lengths, such as 192.0.2.1/24.
  std::string network;                 ///< A label. NICs with the same one reach each other directly.
  double speed = 0;                    ///< Bytes a second, in each direction. 0: unknown.

  void fields(auto& visit) { visit(name, rdmaPort, addresses, network, speed); }
};

/// What a NIC of unknown speed counts as, wherever NICs are weighed against each other: 10 Gbit/s.
inline constexpr double assumedSpeed = 1.25e9;

struct Host {
  std::string name;
  int cores = 0;  ///< Those that its ranks may run on, taken together. 0: unknown.
  std::vector<Nic> nics;
  bool crowded = false;  ///< More ranks than cores, counting all hosts that are namespaces or labels of its machine.

  void fields(auto& visit) { visit(name, cores, nics, crowded); }
};

/// What a vendor's library can do on every rank of a cluster, as masks like those of hetcclNativeInfo.
struct NativeSupport {
  uint32_t types = 0;
  uint32_t ops = 0;
  uint32_t kinds = 0;  ///< 0: the cluster uses our own algorithms.

  void fields(auto& visit) { visit(types, ops, kinds); }
};

/// Ranks of one vendor and one HETCCL_CLUSTER label.
struct Cluster {
  std::string vendor;  ///< The plugin's name.
  std::string label;
  NativeSupport native;
  uint32_t reduceTypes = ~0U;  ///< Bit t is set if every rank's device has a kernel for hetcclDataType_t t.

  void fields(auto& visit) { visit(vendor, label, native, reduceTypes); }
};

struct RankInfo {
  int host = 0;
  int cluster = 0;
  std::string device;      ///< Such as cuda:1.
  std::string arithmetic;  ///< Ranks that have the same text reduce with the same code.
  std::vector<int> nics;   ///< The NICs of its host that it uses: on each network, those nearest to its device.

  void fields(auto& visit) { visit(host, cluster, device, arithmetic, nics); }
};

/// A job's hardware, the same on all ranks. Hosts and clusters are numbered by their first rank, and none is empty.
struct Topology {
  std::vector<RankInfo> ranks;
  std::vector<Host> hosts;
  std::vector<Cluster> clusters;

  int size() const { return static_cast<int>(ranks.size()); }
  const Host& hostOf(Rank rank) const { return hosts[ranks[rank].host]; }
  const Cluster& clusterOf(Rank rank) const { return clusters[ranks[rank].cluster]; }
  bool sameHost(Rank a, Rank b) const { return ranks[a].host == ranks[b].host; }
  bool sameCluster(Rank a, Rank b) const { return ranks[a].cluster == ranks[b].cluster; }
  bool onHostDevice(Rank rank) const { return clusterOf(rank).vendor == "host"; }
  bool onlyHostDevices() const {
    return std::ranges::all_of(clusters, [](const Cluster& cluster) { return cluster.vendor == "host"; });
  }

  /// Such as "rank 3 (node-b, hip:1)".
  std::string describe(Rank rank) const;

  void fields(auto& visit) { visit(ranks, hosts, clusters); }
};

/// One way between two ranks: a NIC of each one's host, and the share of their traffic that it should carry.
struct Rail {
  int from = 0;
  int to = 0;
  double share = 1;
};

/// The rails between two ranks on different hosts, mirrored if they are swapped. The shares load each NIC in
/// proportion to its speed. A network with RDMA is preferred to one without. After that, inside a cluster, a network
/// of the cluster's own is preferred to one that leads out of it.
/// Empty if they have no network in common: then their traffic takes the route of the control connections.
std::vector<Rail> railsBetween(const Topology& topology, Rank from, Rank to);

/// By rank: its bytes a second toward other clusters. A NIC's speed is divided among the ranks that use it. Ranks
/// above 0 are the border ranks; every cluster has one, and where no NIC decides, all of its ranks are equal.
std::vector<double> borderSpeeds(const Topology& topology);

}  // namespace hetccl
