// The vector is cut into intervals, and each has its own spanning tree. A reduction climbs to the interval's root,
// where the final value is made once; a copy descends from there. AllReduce is both. With trees whose roots and border
// ranks differ, every link has its share. On one host this is a direct reduce-scatter and all-gather; over several
// clusters it is the three stages: inside, between, inside.

#include <utility>

#include "algorithms/catalogue.hpp"
#include "algorithms/tree_load.hpp"
#include "algorithms/tree_steps.hpp"

namespace hetccl {
namespace {

using Inside = TreeStyle::Inside;

class Forest final : public Flows {
public:
  Forest(const Job& job, Call call, TreeStyle style, std::vector<Interval> intervals)
      : job_(job), call_(std::move(call)), style_(std::move(style)), intervals_(std::move(intervals)) {}

  size_t count() const override { return intervals_.size(); }
  size_t bytes(size_t flow) const override { return intervals_[flow].extent.bytes; }

  Load measure(std::span<const size_t> flows) const override {
    constexpr size_t mostVisits = 1 << 16;  // Counting is exact, but visits every rank of every tree.
    std::vector<Interval> intervals;
    intervals.reserve(flows.size());
    for (const size_t flow : flows) intervals.push_back(intervals_[flow]);
    return (count() * job_.size() <= mostVisits ? countTreeLoad : boundTreeLoad)(job_, style_, intervals);
  }

  void emit(size_t flow, Rank self, FlowSteps& steps) const override {
    addTreeSteps(job_, call_, style_, intervals_[flow], self, steps);
  }

private:
  const Job& job_;
  Call call_;
  TreeStyle style_;
  std::vector<Interval> intervals_;
};

std::vector<Interval> intervalsFor(const Job& job, const Call& call, TreeStyle::Aim aim) {
  const Collective collective = call.collective();
  const bool forLatency = aim == TreeStyle::Aim::latency;
  if (collective == Collective::reduce || collective == Collective::broadcast) {
    const std::vector<Interval> whole{{{0, call.bytes()}, call.root()}};
    return forLatency ? whole : cutAtBorders(job, whole);
  }
  if (collective != Collective::allReduce) return intervalsOfShares(job, call);
  if (!forLatency) return spreadIntervals(job, call);
  // A host adds a few bytes sooner than a device starts a kernel.
  int cluster = static_cast<int>(job.sites().size()) - 1;
  while (cluster > 0 && job.topology().clusters[cluster].vendor != "host") --cluster;
  return {{{0, call.bytes()}, job.border(cluster, 0)}};
}

TreeStyle styleFor(const Job& job, const Call& call, TreeStyle::Aim aim) {
  const bool descends = !call.reduces() || call.collective() == Collective::allReduce;
  TreeStyle style{.aim = aim, .climbs = call.reduces(), .descends = descends};
  for (int cluster = 0; cluster < std::ssize(job.sites()); ++cluster) {
    const bool border = call.reduces() && job.reduceWay(cluster, call.signature.type()) == ReduceWay::border;
    const Inside native = border ? Inside::nativeWithBorder : Inside::native;
    style.inside.push_back(nativeHandles(job, cluster, call) ? native : Inside::ours);
  }
  return style;
}

}  // namespace

Algorithm forest(const Job& job, const Call& call, TreeStyle::Aim aim) {
  const TreeStyle style = styleFor(job, call, aim);
  const auto trees = std::make_shared<Forest>(job, call, style, intervalsFor(job, call, aim));
  const char* name = trees->count() == 1 ? "tree" : job.sites().size() == 1 ? "forest" : "three-stage";
  return {name, [&job, style, pipeline = Pipeline(job, trees)](Rank self) {
            PlanBuilder plan;
            // A vendor's library checks no signature, so its ranks agree before any of its results is passed on.
            const int cluster = job.clusterOf(self);
            const bool native = style.inside[cluster] != Inside::ours;
            if (native) disseminate(plan.fence(), job.sites()[cluster].ranks, job.seat(self).inCluster);
            pipeline.addTo(plan, self);
            // Its calls have no gates, so only fences keep them off the scratch memory of a call on another stream.
            if (native) plan.phase().fence();
            return std::move(plan).build();
          }};
}

}  // namespace hetccl
