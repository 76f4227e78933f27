// The vector is cut into intervals, and each has its own spanning tree. A reduction climbs to the interval's root,
// where the final value is made once; a copy descends from there. AllReduce is both. With trees whose roots and border
// ranks differ, every link has its share. On one host this is a direct reduce-scatter and all-gather; over several
// clusters it is the three stages: inside, between, inside.

#include <algorithm>
#include <numeric>
#include <utility>

#include "algorithms/catalogue.hpp"
#include "algorithms/pipeline.hpp"

namespace hetccl {
namespace {

using Inside = TreeStyle::Inside;
using Slot = Operand::Slot;

class Forest final : public Flows {
public:
  Forest(const Job& job, Call call, TreeStyle style, std::vector<Interval> intervals)
      : job_(job),
        call_(std::move(call)),
        style_(std::move(style)),
        intervals_(std::move(intervals)),
        climbs_(call_.reduces()),
        descends_(!climbs_ || call_.collective() == Collective::allReduce) {}

  size_t count() const override { return intervals_.size(); }
  size_t bytes(size_t flow) const override { return intervals_[flow].extent.bytes; }

  std::vector<size_t> passing(Rank /*rank*/) const override {
    std::vector<size_t> all(count());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  int measure(size_t flow, Load& load) const override {
    const Tree tree(job_, style_, intervals_[flow]);
    int deepest = 0;
    const auto edge = [&](Rank child, Tree::Vertex vertex) {
      deepest = std::max(deepest, vertex.depth);
      if (vertex.parent == nobody) return;
      if (climbs_) load.transfer(child, vertex.parent, bytes(flow));
      if (descends_) load.transfer(vertex.parent, child, bytes(flow), lends(child, vertex));
    };
    for (int cluster = 0; cluster < static_cast<int>(job_.sites().size()); ++cluster) {
      if (style_.inside[cluster] == Inside::ours) {
        for (const Rank rank : job_.sites()[cluster].ranks) edge(rank, tree.vertex(rank));
        continue;
      }
      const Tree::Branch& branch = tree.branch(cluster);
      edge(branch.top, {branch.parent, branch.depth});
      deepest = std::max(deepest, branch.depth + 1);
      if (!climbs_) continue;
      load.scratch(branch.top, bytes(flow));
      if (branch.gateDepth == branch.depth) continue;
      for (size_t i = tree.foreignChildren(cluster).size(); i > 0; --i) load.scratch(branch.gate, bytes(flow));
      if (style_.inside[cluster] == Inside::nativeWithBorder) load.scratch(partnerOf(branch.gate), bytes(flow));
    }
    return climbs_ && descends_ ? 2 * deepest : deepest;
  }

  void emit(size_t flow, Rank self, FlowSteps& steps) const override {
    const Interval& interval = intervals_[flow];
    const Tree tree(job_, style_, interval);
    const Part part{tree, self, steps, inputOf(interval), outputOf(interval)};
    if (style_.inside[job_.clusterOf(self)] == Inside::ours) {
      addVertex(part, tree.vertex(self), part.input, tree.children(self));
    } else {
      addNativeMember(part);
    }
  }

private:
  /// One rank's part in one interval.
  struct Part {
    const Tree& tree;
    Rank self;
    FlowSteps& steps;
    Operand input;
    Operand output;
  };

  /// The turns of the cluster-wide calls: the copy comes before its gate passes the data on, and the reduction after
  /// all foreign data is added.
  static constexpr int insideDescent = 1;
  static constexpr int insideClimb = HETCCL_MAX_OPERANDS;

  // Where a buffer holds only the root's share, offsets count from the start of that share.
  size_t inShare(const Interval& interval) const { return interval.extent.offset - call_.share(interval.root).offset; }
  Operand inputOf(const Interval& interval) const {
    const bool shareOnly = !climbs_ && call_.collective() != Collective::broadcast;
    return input(shareOnly ? inShare(interval) : interval.extent.offset);
  }
  Operand outputOf(const Interval& interval) const {
    const bool shareOnly = !descends_ && call_.collective() != Collective::reduce;
    return output(shareOnly ? inShare(interval) : interval.extent.offset);
  }

  bool lends(Rank child, Tree::Vertex vertex) const {
    return climbs_ && descends_ && vertex.depth == 1 && job_.sharesCaches(child, vertex.parent);
  }

  Rank partnerOf(Rank gate) const {
    const std::vector<Rank>& pair = job_.nativeCommunicators()[job_.borderCommunicator(gate)];
    return pair[0] == gate ? pair[1] : pair[0];
  }

  /// `own` is what this rank, or its whole cluster, brings to the interval.
  void addVertex(const Part& part, Tree::Vertex vertex, Operand own, const std::vector<Rank>& children) const {
    Step climb{.inputs = {own}};
    Step descent{.outputs = {part.output}};
    for (const Rank child : children) {
      const bool replies = lends(child, {part.self, vertex.depth + 1});
      if (climbs_) climb.inputs.push_back(peer(child));
      if (descends_) descent.outputs.push_back(peer(child, replies ? Slot::replies : Slot::plain));
    }
    if (vertex.parent == nobody) {
      return part.steps.add(0, 0, {.inputs = climb.inputs, .outputs = descent.outputs, .finishes = climbs_});
    }
    const bool lent = lends(part.self, vertex);
    climb.outputs = {peer(vertex.parent, lent ? Slot::lends : Slot::plain)};
    descent.inputs = {peer(vertex.parent, lent ? Slot::reclaims : Slot::plain)};
    if (climbs_) part.steps.add(-vertex.depth, 0, std::move(climb));
    if (descends_) part.steps.add(vertex.depth, 0, std::move(descent));
  }

  void addNativeMember(const Part& part) const {
    const int cluster = job_.clusterOf(part.self);
    const Tree::Branch& branch = part.tree.branch(cluster);
    const int topSeat = job_.seat(branch.top).inCluster;
    const int depth = branch.depth + 1;
    // The foreign children hang either from the top, or from a gate that stands beside the other members.
    std::vector<Rank> atTop = part.tree.foreignChildren(cluster);
    const std::vector<Rank> atGate = branch.gateDepth == depth ? std::exchange(atTop, {}) : std::vector<Rank>{};

    Operand own = part.input;
    if (climbs_) {
      Step reduce{.inputs = {addForeign(part, branch, atGate)}, .native = {{hetcclNativeReduce, cluster, topSeat}}};
      if (part.self == branch.top) reduce.outputs = {own = part.steps.scratch()};
      part.steps.add(-depth, insideClimb, std::move(reduce));
    }
    if (part.self == branch.top) addVertex(part, {branch.parent, branch.depth}, own, atTop);
    if (!descends_) return;

    Step copy{.native = {{hetcclNativeBroadcast, cluster, topSeat}}};
    (part.self == branch.top ? copy.inputs : copy.outputs) = {part.output};
    part.steps.add(depth, insideDescent, std::move(copy));
    if (part.self != branch.gate || atGate.empty()) return;
    Step onward{.inputs = {part.output}};
    for (const Rank child : atGate) onward.outputs.push_back(peer(child));
    part.steps.add(depth, insideDescent + 1, std::move(onward));
  }

  /// Adds the data of `children` to one member's input, and returns what this rank gives to its cluster's reduction.
  Operand addForeign(const Part& part, const Tree::Branch& branch, const std::vector<Rank>& children) const {
    const int time = -branch.gateDepth;
    if (children.empty()) return part.input;
    if (style_.inside[job_.clusterOf(part.self)] == Inside::native) {
      if (part.self != branch.gate) return part.input;
      const Operand sum = part.steps.scratch();
      Step add{.inputs = {part.input}, .outputs = {sum}};
      for (const Rank child : children) add.inputs.push_back(peer(child));
      part.steps.add(time, 0, std::move(add));
      return sum;
    }

    // The data lands on the gate, and the vendor's library adds it to the input of the gate's partner.
    const int pair = job_.borderCommunicator(branch.gate);
    const Rank partner = partnerOf(branch.gate);
    const NativeCall add{hetcclNativeReduce, pair, job_.nativeCommunicators()[pair][0] == partner ? 0 : 1};
    const Operand sum = part.self == partner ? part.steps.scratch() : part.input;
    for (int i = 0; i < static_cast<int>(children.size()); ++i) {
      if (part.self == partner) {
        part.steps.add(time, 1 + i, {.inputs = {i == 0 ? part.input : sum}, .outputs = {sum}, .native = add});
      } else if (part.self == branch.gate) {
        const Operand landed = part.steps.scratch();
        part.steps.add(time, 0, {.inputs = {peer(children[i])}, .outputs = {landed}});
        part.steps.add(time, 1 + i, {.inputs = {landed}, .native = add});
      }
    }
    return sum;
  }

  const Job& job_;
  Call call_;
  TreeStyle style_;
  std::vector<Interval> intervals_;
  bool climbs_;
  bool descends_;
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

/// Whether every rank starts by sending to all others, which makes a greeting needless.
bool everyoneMeets(const Job& job, const TreeStyle& style, const std::vector<Interval>& intervals) {
  const size_t size = job.size();
  const Job::Site& first = job.sites()[0];
  const bool oneLevel = first.nodes[0].size() == size || first.nodes.size() == size || job.sites().size() == size;
  if (!oneLevel || style.inside[0] != Inside::ours || !Tree::shape(style.aim, size).isStar()) return false;
  std::vector<bool> isRoot(size);
  for (const Interval& interval : intervals) isRoot[interval.root] = true;
  return std::count(isRoot.begin(), isRoot.end(), false) == 0;
}

}  // namespace

Algorithm forest(const Job& job, const Call& call, TreeStyle::Aim aim) {
  TreeStyle style{aim};
  for (int cluster = 0; cluster < static_cast<int>(job.sites().size()); ++cluster) {
    const bool border = call.reduces() && job.reduceWay(cluster, call.signature.type()) == ReduceWay::border;
    const Inside native = border ? Inside::nativeWithBorder : Inside::native;
    style.inside.push_back(nativeHandles(job, cluster, call) ? native : Inside::ours);
  }
  const std::vector<Interval> intervals = intervalsFor(job, call, aim);
  const Pipeline pipeline(job, std::make_shared<Forest>(job, call, style, intervals));
  const bool met = pipeline.singleBatch() && everyoneMeets(job, style, intervals);

  const char* name = intervals.size() == 1 ? "tree" : job.sites().size() == 1 ? "forest" : "three-stage";
  return {name, [&job, pipeline, style, met](Rank self) {
            PlanBuilder plan;
            // A vendor's library checks no signature, so its ranks agree before any of its results is passed on.
            const int cluster = job.clusterOf(self);
            const bool native = style.inside[cluster] != Inside::ours;
            if (native) disseminate(plan.fence(), job.sites()[cluster].ranks, job.seat(self).inCluster);
            pipeline.addTo(plan, self);
            // Its calls have no gates, so only fences keep them off the scratch memory of a call on another stream.
            if (native) plan.phase().fence();
            return met ? std::move(plan).build() : withGreeting(std::move(plan).build(), self, job.size());
          }};
}

}  // namespace hetccl
