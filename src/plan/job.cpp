#include "plan/job.hpp"

#include <hetccl/plugin.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace hetccl {
namespace {

constexpr uint32_t everyType = (1U << hetcclNumTypes) - 1;

size_t chunkOverheadOf(const Topology& topology, bool networked) {
  constexpr double messageSeconds = 10e-6;  // Two system calls, or two hand-offs between a device and the proxy.
  constexpr double copyEngineSpeed = 25e9;
  constexpr double loopbackSpeed = 5e9;
  if (!networked && !topology.onlyHostDevices()) return static_cast<size_t>(messageSeconds * copyEngineSpeed);
  if (!networked) return crowded(topology) ? 128 * KiB : 64 * KiB;  // A switch of threads, or a few cache misses.

  double fastest = 0;
  for (const Host& host : topology.hosts) {
    for (const Nic& nic : host.nics) fastest = std::max(fastest, nic.speed);
  }
  const auto bytes = static_cast<size_t>(messageSeconds * (fastest > 0 ? fastest : loopbackSpeed));
  return std::max(bytes, 1 * KiB);  // On a slow link, headers are the cost.
}

}  // namespace

Job::Job(Topology topology, Settings settings, Tuning tuning)
    : topology_(std::move(topology)),
      settings_(std::move(settings)),
      tuning_(std::move(tuning)),
      staging_(divideBudget(topology_, settings_)),
      speeds_(borderSpeeds(topology_)),
      sites_(topology_.clusters.size()),
      hosts_(topology_.hosts.size()),
      crowded_(hetccl::crowded(topology_)),
      chunkOverhead_(chunkOverheadOf(topology_, networked())) {
  seatRanks();
  weighBorders();
  if (sites_.size() > 1) cutBorders();
  listNativeCommunicators();
}

void Job::seatRanks() {
  std::map<std::pair<int, int>, int> nodes;
  for (Rank rank = 0; rank < size(); ++rank) {
    const RankInfo& info = topology_.ranks[rank];
    Site& site = sites_[info.cluster];
    const auto [entry, added] = nodes.try_emplace({info.cluster, info.host}, site.nodes.size());
    Node& node = added ? site.nodes.emplace_back() : site.nodes[entry->second];
    seats_.push_back({static_cast<int>(site.ranks.size()), entry->second, static_cast<int>(node.size()),
                      static_cast<int>(hosts_[info.host].size())});
    site.ranks.push_back(rank);
    node.push_back(rank);
    hosts_[info.host].push_back(rank);
    onHost_.push_back(topology_.onHostDevice(rank));
    uniformArithmetic_ &= onHost_.back() && info.arithmetic == topology_.ranks[0].arithmetic;
  }
  for (Site& site : sites_) {
    for (const Node& node : site.nodes) site.nodeSizes.insert(node.size());
  }
}

void Job::weighBorders() {
  for (Site& site : sites_) {
    for (const Rank rank : site.ranks) {
      site.evenBorders &= std::abs(speeds_[rank] - speeds_[site.ranks[0]]) <= 1e-9 * speeds_[rank];
      if (!isBorder(rank)) continue;
      site.borders.push_back(rank);
      site.borderEnds.push_back(site.speed += speeds_[rank]);
    }
    for (double& end : site.borderEnds) end /= site.speed;
  }
}

void Job::cutBorders() {
  const auto same = [](double low, double high) { return high - low < 1e-9; };
  std::vector<double> cuts;
  for (const Site& site : sites_) cuts.insert(cuts.end(), site.borderEnds.begin(), site.borderEnds.end() - 1);
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end(), same), cuts.end());

  // Every rank has steps for every piece, and carries all of them inside its cluster. Beside that, a border rank that
  // carries a thousandth of them is no bottleneck.
  size_t pieces = 1024;
  if (cuts.size() < pieces) {
    borderCuts_ = std::move(cuts);
    return;
  }
  // With a factor in common, the pieces would fall on the same seat of every host, and so on one of its NICs.
  const auto inStep = [&](const Site& site) { return std::gcd(pieces, site.borders.size()) > 1; };
  while (std::ranges::any_of(sites_, inStep)) --pieces;
  const auto pieceOf = [&](double cut) { return static_cast<size_t>(cut * static_cast<double>(pieces)); };
  std::ranges::unique_copy(cuts, std::back_inserter(borderCuts_), {}, pieceOf);
}

void Job::listNativeCommunicators() {
  const int clusters = static_cast<int>(sites_.size());
  for (int cluster = 0; cluster < clusters; ++cluster) {
    nativeCommunicators_.push_back(native(cluster) ? sites_[cluster].ranks : std::vector<Rank>{});
  }
  borderCommunicators_.assign(size(), -1);
  for (int cluster = 0; cluster < clusters && clusters > 1; ++cluster) {
    const bool lacksKernel = (topology_.clusters[cluster].reduceTypes & everyType) != everyType;
    const bool wanted = settings_.reduce == ReduceWay::border || (settings_.reduce == ReduceWay::kernel && lacksKernel);
    if (!native(cluster) || !wanted) continue;
    const std::vector<Rank>& ranks = sites_[cluster].ranks;
    for (size_t i = 0; i < ranks.size(); i += 2) {
      const bool paired = i + 1 < ranks.size();  // The odd one out borrows the rank before it.
      borderCommunicators_[ranks[i]] = static_cast<int>(nativeCommunicators_.size());
      if (paired) borderCommunicators_[ranks[i + 1]] = borderCommunicators_[ranks[i]];
      nativeCommunicators_.push_back({ranks[i], ranks[paired ? i + 1 : i - 1]});
    }
  }
}

Rank Job::border(int cluster, double where) const {
  const Site& site = sites_[cluster];
  const size_t count = site.borders.size();
  if (site.evenBorders)
    return site.borders[std::min(count - 1, static_cast<size_t>(where * static_cast<double>(count)))];
  const auto found = std::upper_bound(site.borderEnds.begin(), site.borderEnds.end() - 1, where);
  return site.borders[found - site.borderEnds.begin()];
}

Rank Job::borderPartner(Rank rank) const {
  const std::vector<Rank>& pair = nativeCommunicators_[borderCommunicators_[rank]];
  return pair[0] == rank ? pair[1] : pair[0];
}

bool Job::native(int cluster) const {
  constexpr uint32_t needed = 1U << hetcclNativeReduce | 1U << hetcclNativeBroadcast;
  const uint32_t kinds = topology_.clusters[cluster].native.kinds;
  return settings_.native && sites_[cluster].ranks.size() > 1 && (kinds & needed) == needed;
}

void Job::forgoNative(int cluster) {
  topology_.clusters[cluster].native = {};
  for (const Rank rank : sites_[cluster].ranks) borderCommunicators_[rank] = -1;
}

ReduceWay Job::reduceWay(int cluster, hetcclDataType_t type) const {
  const bool hasKernel = (topology_.clusters[cluster].reduceTypes >> type & 1) != 0;
  if (settings_.reduce == ReduceWay::kernel && hasKernel) return ReduceWay::kernel;
  return borderCommunicator(sites_[cluster].ranks[0]) >= 0 ? ReduceWay::border : ReduceWay::host;
}

}  // namespace hetccl
