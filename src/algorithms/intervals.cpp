#include "algorithms/intervals.hpp"

#include <algorithm>
#include <cmath>

namespace hetccl {
namespace {

/// A smaller interval costs more in messages than it gains in balance.
constexpr size_t smallestInterval = 1 * KiB;

size_t cutNear(double fraction, size_t bytes) {
  const auto lines = static_cast<size_t>(std::llround(fraction * static_cast<double>(bytes) / cacheLine));
  return std::min(bytes, lines * cacheLine);
}

/// The part of an AllReduce that each cluster should finish. With a share s, a cluster's border carries
/// 1 + s * (clusters - 2) times the vector each way, so slow clusters get less.
std::vector<double> clusterShares(const Job& job) {
  const auto& sites = job.sites();
  const auto clusters = static_cast<double>(sites.size());
  std::vector<double> shares(sites.size(), 1 / clusters);
  if (sites.size() <= 2) return shares;

  const auto shareOut = [&](double time) {
    double total = 0;
    for (size_t i = 0; i < sites.size(); ++i) {
      total += shares[i] = std::max(0.0, (time * sites[i].speed - 1) / (clusters - 2));
    }
    return total;
  };
  double tooShort = 0;
  double enough = clusters / sites[0].speed;
  for (int halving = 0; halving < 60; ++halving) {
    const double time = (tooShort + enough) / 2;
    (shareOut(time) < 1 ? tooShort : enough) = time;
  }
  const double total = shareOut(enough);
  for (double& share : shares) share /= total;
  return shares;
}

/// Where only some hosts have border ranks, a cluster's hosts form a chain. Its last link carries half as much as the
/// others, which counts in a short one, so an interval is cut into pieces whose chains end at different hosts.
size_t twistsFor(const Job& job, size_t bytes) {
  constexpr size_t mostHosts = 8;
  size_t twists = 1;
  for (const Job::Site& site : job.sites()) {
    if (!site.evenBorders && site.nodes.size() <= mostHosts) twists = std::max(twists, site.nodes.size() - 1);
  }
  return bytes / twists >= std::max(smallestInterval, 4 * job.chunkOverhead()) ? twists : 1;
}

std::vector<Interval> spreadInsideCluster(const Job& job, size_t bytes) {
  constexpr size_t mostRoots = 64;  // Balanced enough, and planning stays linear in the ranks.
  const size_t ranks = job.size();
  const size_t roots = std::min(ranks, mostRoots);
  const auto& nodes = job.sites()[0].nodes;
  std::vector<Interval> intervals;
  for (size_t i = 0, start = 0; i < roots; ++i) {
    const size_t end = i + 1 == roots ? bytes : cutNear(static_cast<double>(i + 1) / static_cast<double>(roots), bytes);
    const Job::Node& node = nodes[i * nodes.size() / roots];
    const size_t stride = std::max<size_t>(1, node.size() / roots);
    const Rank root = roots == ranks ? static_cast<Rank>(i) : node[i * stride % node.size()];
    if (end > start) intervals.push_back({{start, end - start}, root});
    start = end;
  }
  return intervals;
}

}  // namespace

std::vector<Interval> cutAtBorders(const Job& job, const std::vector<Interval>& parts) {
  double total = 0;
  for (const Interval& part : parts) total += static_cast<double>(part.extent.bytes);
  std::vector<Interval> intervals;
  auto cut = job.borderCuts().begin();
  double before = 0;  // The bytes of the parts before this one.
  for (const Interval& part : parts) {
    const size_t bytes = part.extent.bytes;
    size_t start = 0;
    const auto take = [&](size_t end) {
      const double middle = before + static_cast<double>(start + end) / 2;
      intervals.push_back({{part.extent.offset + start, end - start}, part.root, middle / total});
      start = end;
    };
    if (bytes == 0) continue;
    for (; cut != job.borderCuts().end() && *cut * total < before + static_cast<double>(bytes); ++cut) {
      const size_t end = cutNear((*cut * total - before) / static_cast<double>(bytes), bytes);
      if (end >= start + smallestInterval && end + smallestInterval <= bytes) take(end);
    }
    take(bytes);
    before += static_cast<double>(bytes);
  }
  return intervals;
}

std::vector<Interval> intervalsOfShares(const Job& job, const Call& call) {
  std::vector<Interval> intervals;
  for (const Job::Site& site : job.sites()) {
    std::vector<Interval> shares;
    shares.reserve(site.ranks.size());
    for (const Rank rank : site.ranks) shares.push_back({call.share(rank), rank});
    for (const Interval& interval : cutAtBorders(job, shares)) intervals.push_back(interval);
  }
  return intervals;
}

std::vector<Interval> spreadIntervals(const Job& job, const Call& call) {
  if (job.sites().size() == 1) return spreadInsideCluster(job, call.bytes());
  const std::vector<double> shares = clusterShares(job);
  std::vector<Interval> intervals;
  double covered = 0;
  for (size_t cluster = 0, start = 0; cluster < shares.size(); ++cluster) {
    const size_t end = cluster + 1 == shares.size() ? call.bytes() : cutNear(covered += shares[cluster], call.bytes());
    for (const Interval& interval : cutAtBorders(job, {{{start, end - start}}})) {
      const Rank root = job.border(static_cast<int>(cluster), interval.where);
      const Extent& whole = interval.extent;
      const size_t piece = roundUp(divideUp(whole.bytes, twistsFor(job, whole.bytes)), cacheLine);
      for (size_t done = 0; done < whole.bytes; done += piece) {
        intervals.push_back({{whole.offset + done, std::min(piece, whole.bytes - done)},
                             root,
                             interval.where,
                             static_cast<int>(done / piece)});
      }
    }
    start = end;
  }
  return intervals;
}

}  // namespace hetccl
