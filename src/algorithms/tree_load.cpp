#include "algorithms/tree_load.hpp"

#include <functional>
#include <map>

namespace hetccl {
namespace {

using Use = Load::Use;

void countDepth(Tally& tally, const TreeStyle& style, int depth) {
  tally.chain(style.climbs && style.descends ? 2 * depth : depth);
}

void countEdge(Tally& tally, const TreeStyle& style, Rank child, Tree::Vertex vertex, size_t bytes) {
  countDepth(tally, style, vertex.depth);
  if (vertex.parent == nobody) return;
  if (style.climbs) tally.transfer(child, vertex.parent, bytes);
  if (style.descends) tally.transfer(vertex.parent, child, bytes);
}

/// The edge from a cluster's top to the cluster above, and the scratch memory for the calls of its library.
void countBranch(Tally& tally, const Job& job, const TreeStyle& style, const Tree& tree, int cluster, size_t bytes) {
  const Tree::Branch& branch = tree.branch(cluster);
  countEdge(tally, style, branch.top, {branch.parent, branch.depth}, bytes);
  if (style.inside[cluster] == TreeStyle::Inside::ours) return;
  countDepth(tally, style, branch.depth + 1);
  if (!style.climbs) return;
  tally.scratch(branch.top, bytes);
  if (branch.gateDepth == branch.depth) return;
  for (size_t i = tree.foreignChildren(cluster).size(); i > 0; --i) tally.scratch(branch.gate, bytes);
  if (style.inside[cluster] == TreeStyle::Inside::nativeWithBorder)
    tally.scratch(job.borderPartner(branch.gate), bytes);
}

/// One level of many trees: the same shape, turned in different ways. In each way a given member stands at another
/// place of the shape. So it has at most the load that it would have with the heaviest way at the busiest place, the
/// second heaviest at the second busiest, and so on.
class Level {
public:
  Level(Shape shape, const TreeStyle& style) : shape_(shape), bothWays_(style.climbs && style.descends) {}

  void add(size_t root, int twist, size_t bytes) {
    ways_[{root, twist}] += {bytes, 1};
    twists_ = std::max(twists_, twist + 1);
  }

  /// What one member sends, or receives: a message for each child one way, and one for its parent the other way.
  Use busiestMember() const {
    return heaviestFirst([&](int place) {
      const int children = shape_.mostChildren(place);
      return bothWays_ ? children + 1 : std::max(children, 1);
    });
  }

  /// What one member sends to another. In a star, one of the two must be the root.
  Use busiestPair() const {
    return heaviestFirst([&](int place) { return !shape_.isStar() || place < (bothWays_ ? 2 : 1) ? 1 : 0; });
  }

private:
  Use heaviestFirst(const auto& messagesAt) const {
    Use total;
    if (shape_.size() == 1) return total;
    for (size_t Use::*const measure : {&Use::bytes, &Use::messages}) {
      std::vector<size_t> weights;
      weights.reserve(ways_.size());
      for (const auto& [way, use] : ways_) weights.push_back(use.*measure);
      std::ranges::sort(weights, std::greater());
      // Each twist may bring the member to a place once more.
      for (int i = 0; i < std::ssize(weights); ++i) total.*measure += weights[i] * messagesAt(i / twists_);
    }
    return total;
  }

  Shape shape_;
  bool bothWays_;
  std::map<std::pair<size_t, int>, Use> ways_;  ///< By root and twist.
  int twists_ = 1;
};

/// Stands for all of a cluster's nodes that have the same number of ranks.
class AnyNode {
public:
  AnyNode(const Job& job, const TreeStyle& style, int cluster, size_t size)
      : job_(job),
        style_(style),
        cluster_(cluster),
        nodes_(TreeStyle::shape(style.aimInside(job, cluster), job.sites()[cluster].nodes.size())),
        ranks_(TreeStyle::shape(style.aimInside(job, cluster), size)),
        inNode_(ranks_, style) {}

  /// Returns the greatest depth that one of its ranks may have in the tree.
  int add(const Tree& tree, const Interval& interval) {
    const Tree::Branch& branch = tree.branch(cluster_);
    const size_t head = Tree::headSeat(job_, branch.top, ranks_.size());
    inNode_.add(head, 0, interval.extent.bytes);
    Level& betweenNodes = betweenNodes_.try_emplace(head, nodes_, style_).first->second;
    betweenNodes.add(job_.seat(branch.top).node, interval.twist, interval.extent.bytes);
    return branch.depth + nodes_.height() + ranks_.height();
  }

  Use ring() const { return job_.settings().transports.shm ? inNode_.busiestPair() : Use{}; }

  Use pool() const {
    Use most;
    for (const auto& [head, level] : betweenNodes_) most.raiseTo(level.busiestMember());
    return job_.settings().transports.shm ? most : most += inNode_.busiestMember();
  }

private:
  const Job& job_;
  const TreeStyle& style_;
  int cluster_;
  Shape nodes_;
  Shape ranks_;
  Level inNode_;
  std::map<size_t, Level> betweenNodes_;  ///< By the seat of the head, which alone carries that level of a tree.
};

}  // namespace

Load countTreeLoad(const Job& job, const TreeStyle& style, std::span<const Interval> intervals) {
  Tally tally(job);
  for (const Interval& interval : intervals) {
    const Tree tree(job, style, interval);
    for (int cluster = 0; cluster < std::ssize(job.sites()); ++cluster) {
      countBranch(tally, job, style, tree, cluster, interval.extent.bytes);
      if (style.inside[cluster] != TreeStyle::Inside::ours) continue;
      for (const Rank rank : job.sites()[cluster].ranks) {
        if (rank != tree.branch(cluster).top) countEdge(tally, style, rank, tree.vertex(rank), interval.extent.bytes);
      }
    }
  }
  return tally.load();
}

Load boundTreeLoad(const Job& job, const TreeStyle& style, std::span<const Interval> intervals) {
  const int clusters = static_cast<int>(job.sites().size());
  std::vector<AnyNode> nodes;
  for (int cluster = 0; cluster < clusters; ++cluster) {
    if (style.inside[cluster] != TreeStyle::Inside::ours) continue;
    for (const size_t size : job.sites()[cluster].nodeSizes) nodes.emplace_back(job, style, cluster, size);
  }

  Tally borders(job);
  for (const Interval& interval : intervals) {
    const Tree tree(job, style, interval);
    for (int cluster = 0; cluster < clusters; ++cluster)
      countBranch(borders, job, style, tree, cluster, interval.extent.bytes);
    for (AnyNode& node : nodes) countDepth(borders, style, node.add(tree, interval));
  }

  // No ring serves both a border and the inside of a cluster, but a pool does.
  Load load = borders.load();
  Use insidePool;
  for (const AnyNode& node : nodes) {
    load.ring.raiseTo(node.ring());
    insidePool.raiseTo(node.pool());
  }
  load.pool += insidePool;
  return load;
}

}  // namespace hetccl
