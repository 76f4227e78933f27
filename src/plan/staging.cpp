#include "plan/staging.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hetccl {
namespace {

constexpr size_t page = 4 * KiB;
constexpr size_t largestShuttle = 256 * KiB;
constexpr size_t smallestPairSlice = 4 * cacheLine;

std::vector<int> ranksPerHost(const Topology& topology) {
  std::vector<int> counts(topology.hosts.size());
  for (const RankInfo& rank : topology.ranks) ++counts[rank.host];
  return counts;
}

/// Larger rings only cost: a host wants them in its L2 cache, and a copy engine is at full speed with 4 MiB chunks.
/// Devices get more only from a larger budget, up to what the 32-bit offsets of messages reach.
size_t usefulRing(const Topology& topology, const Settings& settings) {
  const auto isHost = [](const Cluster& cluster) { return cluster.vendor == "host"; };
  if (!std::ranges::all_of(topology.clusters, isHost))
    return std::clamp(roundDown(settings.bufferSize / 4, page), 16 * MiB, 1024 * MiB);
  return 1 * MiB;
}

}  // namespace

bool crowded(const Topology& topology) { return std::ranges::any_of(topology.hosts, &Host::crowded); }

Staging divideBudget(const Topology& topology, const Settings& settings) {
  const size_t neighbours = settings.transports.shm ? std::ranges::max(ranksPerHost(topology)) - 1 : 0;
  const bool networked = topology.size() > 1 && (topology.hosts.size() > 1 || !settings.transports.shm);

  // Of 16 parts, scratch takes 2 and the host's chunk 1; rings and the network share the rest.
  const size_t part = settings.bufferSize / 16;
  const size_t rings = neighbours == 0 ? 0 : networked ? 4 * part : 13 * part;
  const size_t network = networked ? 13 * part - rings : 0;

  Staging staging{.scratch = roundDown(2 * part, page), .chunk = roundDown(part, page)};
  if (neighbours > 0) {
    staging.ring = std::min(roundDown(rings * 2 / 3 / neighbours, page), usefulRing(topology, settings));
    staging.pairRing = std::min(roundDown(rings / neighbours - staging.ring, page), usefulRing(topology, settings));
    const size_t spare = rings / neighbours - staging.ring - staging.pairRing;
    staging.shuttle = std::min(roundDown(spare / 2 / Staging::shuttles, page), largestShuttle);
  }
  staging.pool = roundDown(network * 5 / 16, page);
  staging.pairPool = roundDown(network * 5 / 16, page);
  staging.eager = network / 16;

  const bool ringsFit = neighbours == 0 || std::min(staging.ring, staging.pairRing) >= page;
  const bool poolsFit = !networked || staging.pairPool / 2 >= 2 * smallestPairSlice * topology.size();
  if (!ringsFit || !poolsFit) {
    throw Error(hetcclInvalidUsage,
                "HETCCL_BUFFER_SIZE: {} bytes are too few for {} ranks, up to {} of them on one host",
                settings.bufferSize, topology.size(), neighbours + 1);
  }
  return staging;
}

}  // namespace hetccl
