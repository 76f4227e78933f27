#include <algorithm>

#include "algorithms/catalogue.hpp"
#include "algorithms/routes.hpp"

namespace hetccl {

/// Each block goes between its rank and the root. A large one that leaves its cluster passes a border rank on each
/// side, so that all NICs carry it and not only the root's; a small one does so only where its rank has no NIC.
Algorithm fan(const Job& job, const Call& call) {
  const bool large = call.bytes() >= 64 * KiB;
  const bool gathers = call.collective() == Collective::gather;
  const Rank root = call.root();
  std::vector<Route> routes;
  for (const Interval& interval : intervalsOfShares(job, call)) {
    const Rank leaf = interval.root;
    const bool near = job.clusterOf(leaf) == job.clusterOf(root) || job.sharesMemory(leaf, root);
    const auto gate = [&](Rank rank) {
      return near || (!large && job.isBorder(rank)) ? rank : job.border(job.clusterOf(rank), interval.where);
    };
    const Extent& extent = interval.extent;
    Route route{
        {leaf, gate(leaf), gate(root), root}, extent.offset - call.share(leaf).offset, extent.offset, extent.bytes};
    if (!gathers) {
      std::ranges::reverse(route.ranks);
      std::swap(route.inputOffset, route.outputOffset);
    }
    routes.push_back(route);
  }
  return alongRoutes(job, "fan", std::move(routes), /*strict=*/gathers && large && job.size() > 2);
}

}  // namespace hetccl
