#pragma once

#include <vector>

#include "plan/call.hpp"
#include "plan/job.hpp"

namespace hetccl {

/// A part of a call's whole vector that ends or starts at one rank, and crosses each cluster's border at one rank.
struct Interval {
  Extent extent;
  Rank root = 0;
  double where = 0;  ///< Its position in its cluster's traffic, for Job::border.
  int twist = 0;     ///< As in Turned, for the hosts of each cluster.
};

/// Takes the parts end to end, and cuts them wherever any cluster's border rank changes. Every border rank then carries
/// a share of them in proportion to its speed. Empty parts are left out.
std::vector<Interval> cutAtBorders(const Job& job, const std::vector<Interval>& parts);

/// Each rank's share, rooted at that rank.
std::vector<Interval> intervalsOfShares(const Job& job, const Call& call);

/// The whole vector, with the roots spread so that the busiest border has as little to carry as possible.
std::vector<Interval> spreadIntervals(const Job& job, const Call& call);

}  // namespace hetccl
