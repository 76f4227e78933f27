#include "plan/staging.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.hpp"

namespace hetccl {
namespace {

constexpr size_t page = 4 * KiB;
constexpr size_t largestShuttle = 256 * KiB;
constexpr size_t smallestPairSlice = 2 * cacheLine;

std::vector<int> ranksPerHost(const Topology& topology) {
  std::vector<int> counts(topology.hosts.size());
  for (const RankInfo& rank : topology.ranks) ++counts[rank.host];
  return counts;
}

/// Larger rings only cost: a host wants them in its cache, and a copy engine is at full speed with 4 MiB chunks.
/// Devices get more only from a larger budget, up to what the offsets of messages reach.
size_t usefulRing(const Topology& topology, size_t budget) {
  if (topology.onlyHostDevices()) return 1 * MiB;
  return std::clamp(roundDown(budget / 4, page), 16 * MiB, 1024 * MiB);
}

/// Nothing if the budget is too small.
std::optional<Staging> divide(const Topology& topology, size_t neighbours, bool networked, size_t budget) {
  // Of 16 parts, scratch takes 2 and the host's chunk 1; rings and the network share the rest.
  const size_t part = budget / 16;
  const size_t rings = neighbours == 0 ? 0 : networked ? 4 * part : 13 * part;
  const size_t network = networked ? 13 * part - rings : 0;

  Staging staging{.scratch = roundDown(2 * part, page), .chunk = roundDown(part, page)};
  if (neighbours > 0) {
    const size_t each = rings / neighbours;
    staging.ring = std::min(roundDown(each * 2 / 3, page), usefulRing(topology, budget));
    staging.pairRing = std::min(roundDown(each - staging.ring, page), usefulRing(topology, budget));
    const size_t spare = each - staging.ring - staging.pairRing;
    staging.shuttle = std::min(roundDown(spare / 2 / Staging::shuttles, page), largestShuttle);
  }
  staging.pool = roundDown(network * 5 / 16, page);
  staging.pairPool = roundDown(network * 5 / 16, page);
  staging.eager = network / 16;

  const bool ringsFit = neighbours == 0 || std::min(staging.ring, staging.pairRing) >= page;
  const bool poolsFit = !networked || staging.pairPool / 2 >= 2 * smallestPairSlice * topology.size();
  return ringsFit && poolsFit ? std::optional(staging) : std::nullopt;
}

}  // namespace

bool crowded(const Topology& topology) { return std::ranges::any_of(topology.hosts, &Host::crowded); }

Staging divideBudget(const Topology& topology, const Settings& settings) {
  const size_t neighbours = settings.transports.shm ? std::ranges::max(ranksPerHost(topology)) - 1 : 0;
  const bool networked = topology.size() > 1 && (topology.hosts.size() > 1 || !settings.transports.shm);
  if (const std::optional<Staging> staging = divide(topology, neighbours, networked, settings.bufferSize))
    return *staging;

  size_t enough = std::max(1 * MiB, std::bit_ceil(settings.bufferSize));
  while (!divide(topology, neighbours, networked, enough)) enough *= 2;
  throw Error(hetcclInvalidUsage,
              "HETCCL_BUFFER_SIZE: {} bytes are too few for {} ranks, up to {} of them on one host; {}M would do",
              settings.bufferSize, topology.size(), neighbours + 1, enough / MiB);
}

}  // namespace hetccl
