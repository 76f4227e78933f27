#include "algorithms/catalogue.hpp"
#include "algorithms/routes.hpp"

namespace hetccl {

/// What one cluster has for another is spread over the border ranks of both, in proportion to their speeds. The blocks
/// are equal. It lists the routes of all pairs, so it is only for jobs of a few hundred ranks.
Algorithm threeStageAlltoAll(const Job& job, const Call& call) {
  std::vector<Route> routes;
  const int clusters = static_cast<int>(job.sites().size());
  for (int here = 0; here < clusters; ++here) {
    for (int there = 0; there < clusters; ++there) {
      std::vector<Interval> blocks;  // Each has its place in the input of its source, which is its root.
      for (const Rank from : job.sites()[here].ranks) {
        for (const Rank to : job.sites()[there].ranks) {
          if (here == there || job.sharesMemory(from, to)) {
            routes.push_back({{from, from, to, to}, call.share(to).offset, call.share(from).offset, call.bytes()});
          } else {
            blocks.push_back({call.share(to), from});
          }
        }
      }
      for (const Interval& part : cutAtBorders(job, blocks)) {
        const Rank from = part.root;
        const auto to = static_cast<Rank>(part.extent.offset / call.bytes());
        routes.push_back({{from, job.border(here, part.where), job.border(there, part.where), to},
                          part.extent.offset,
                          call.share(from).offset + part.extent.offset % call.bytes(),
                          part.extent.bytes});
      }
    }
  }
  return alongRoutes(job, "three-stage", std::move(routes), /*strict=*/true);
}

}  // namespace hetccl
