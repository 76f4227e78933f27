#pragma once

#include <algorithm>
#include <vector>

#include "topology/topology.hpp"

namespace hetccl::net {

/// The rails between two ranks, in the same order on both ends, the widest first. Ranks of one host, which need them
/// only if shared memory is not allowed, loop back through the NICs that both use.
inline std::vector<Rail> orderedRails(const Topology& topology, Rank self, Rank peer) {
  const Rank low = std::min(self, peer);
  const Rank high = std::max(self, peer);
  std::vector<Rail> rails;
  if (topology.sameHost(low, high)) {
    const std::vector<Nic>& nics = topology.hostOf(low).nics;
    for (const int from : topology.ranks[low].nics) {
      const std::vector<int>& theirs = topology.ranks[high].nics;
      auto to = std::ranges::find(theirs, from);
      if (to == theirs.end()) {
        to = std::ranges::find_if(theirs, [&](int nic) { return nics[nic].network == nics[from].network; });
      }
      if (to != theirs.end()) rails.push_back({from, *to});
    }
  } else {
    rails = railsBetween(topology, low, high);
  }
  std::erase_if(rails, [](const Rail& rail) { return rail.share <= 0; });
  std::ranges::stable_sort(rails, std::greater(), &Rail::share);
  if (self > peer) {
    for (Rail& rail : rails) std::swap(rail.from, rail.to);
  }
  return rails;
}

}  // namespace hetccl::net
