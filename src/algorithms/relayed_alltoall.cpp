// Blocks that leave their host or their cluster are handed on by other ranks.

#include "algorithms/catalogue.hpp"
#include "algorithms/routes.hpp"

namespace hetccl {
namespace {

/// Only its source and its destination know where a block of an alltoAllV lies, and only they look.
Route routeOf(const Job& job, const Call& call, std::vector<Rank> ranks) {
  const Rank from = ranks.front();
  const Rank to = ranks.back();
  const size_t bytes = call.bytesBetween(from, to, job.size());
  return {std::move(ranks), call.sendBlock(to).offset, call.receiveBlock(from).offset, bytes};
}

}  // namespace

/// `forward` crosses to the rank with the source's local index on the target host, which passes the block on.
/// `aggregate` first hands the block to the rank with the target's local index, which sends it across. Either way a
/// rank exchanges data with one rank of each equal host; between unequal hosts the relays share the blocks evenly.
Algorithm relayedAlltoAll(const Job& job, const Call& call, AlltoAllSchedule schedule) {
  std::vector<std::vector<Rank>> hosts(job.topology().hosts.size());
  for (Rank rank = 0; rank < job.size(); ++rank) hosts[job.topology().ranks[rank].host].push_back(rank);

  std::vector<Route> routes;
  for (size_t host = 0; host < hosts.size(); ++host) {
    const std::vector<Rank>& sources = hosts[host];
    for (size_t i = 0; i < sources.size(); ++i) {
      for (size_t distance = 0; distance < hosts.size(); ++distance) {
        const std::vector<Rank>& targets = hosts[(host + distance) % hosts.size()];
        for (size_t turn = 0; turn < targets.size(); ++turn) {
          const size_t j = (i + turn) % targets.size();
          const Rank relay = distance == 0 ? sources[i]
                             : schedule.kind == AlltoAllSchedule::Kind::forward
                                 ? targets[(i * targets.size() + j) / sources.size()]
                                 : sources[(j * sources.size() + i) / targets.size()];
          routes.push_back(routeOf(job, call, {sources[i], relay, targets[j]}));
        }
      }
    }
  }
  return alongRoutes(job, toString(schedule), std::move(routes), /*strict=*/true);
}

/// What one cluster has for another is spread over the border ranks of both, in proportion to their speeds.
Algorithm threeStageAlltoAll(const Job& job, const Call& call) {
  std::vector<Route> routes;
  const int clusters = static_cast<int>(job.sites().size());
  for (int here = 0; here < clusters; ++here) {
    for (int there = 0; there < clusters; ++there) {
      std::vector<Route> direct;
      std::vector<Interval> blocks;  // The root is the block's index in `direct`.
      for (const Rank from : job.sites()[here].ranks) {
        for (const Rank to : job.sites()[there].ranks) {
          const bool near = here == there || job.sharesMemory(from, to);
          if (!near) blocks.push_back({{0, call.bytesBetween(from, to, job.size())}, static_cast<int>(direct.size())});
          (near ? routes : direct).push_back(routeOf(job, call, {from, to}));
        }
      }
      for (const Interval& part : cutAtBorders(job, blocks)) {
        const Route& whole = direct[part.root];
        routes.push_back({{whole.ranks[0], job.border(here, part.where), job.border(there, part.where), whole.ranks[1]},
                          whole.inputOffset + part.extent.offset,
                          whole.outputOffset + part.extent.offset,
                          part.extent.bytes});
      }
    }
  }
  return alongRoutes(job, "three-stage", std::move(routes), /*strict=*/true);
}

}  // namespace hetccl
