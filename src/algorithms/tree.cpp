#include "algorithms/tree.hpp"

namespace hetccl {

Shape TreeStyle::shape(Aim aim, size_t members) {
  constexpr int widestStar = 8;
  constexpr int longestChain = 16;  // Beyond it, filling the pipeline costs more than a second child does.
  const int size = static_cast<int>(members);
  if (aim == Aim::singleRoot) return Shape::heap(size, size <= longestChain ? 1 : 2);
  if (size <= widestStar) return Shape::heap(size, widestStar - 1);
  return aim == Aim::latency ? Shape::heap(size, 4) : Shape::binomial(size);
}

TreeStyle::Aim TreeStyle::aimInside(const Job& job, int cluster) const {
  const bool fewTops = job.sites().size() > 1 && !job.sites()[cluster].evenBorders;
  return aim == Aim::spreadRoots && fewTops ? Aim::singleRoot : aim;
}

Tree::Tree(const Job& job, const TreeStyle& style, const Interval& interval)
    : job_(job),
      style_(style),
      twist_(interval.twist),
      clusters_{TreeStyle::shape(style.aim, job.sites().size()), job.clusterOf(interval.root)},
      branches_(job.sites().size()) {
  for (int position = 0; position < clusters_.shape.size(); ++position) {
    const int cluster = clusters_.member(position);
    Branch& branch = branches_[cluster];
    branch.top = branch.gate = job.border(cluster, interval.where);
    if (position == 0) {
      branch.top = interval.root;
      if (style.aim == TreeStyle::Aim::latency && job.isBorder(branch.top)) branch.gate = branch.top;
    } else {
      const Branch& above = branches_[clusters_.parent(cluster)];
      branch.parent = above.gate;
      branch.depth = above.gateDepth + 1;
    }
    // In a native cluster, all ranks hang from the top by one call of the library. A gate that cannot add has the
    // foreign data added before that call, so it stands below the top even if it is the same rank.
    const TreeStyle::Inside inside = style.inside[cluster];
    const bool below = branch.gate != branch.top || inside == TreeStyle::Inside::nativeWithBorder;
    branch.gateDepth = branch.depth;
    if (below) branch.gateDepth = inside == TreeStyle::Inside::ours ? vertex(branch.gate).depth : branch.depth + 1;
  }
}

Turned Tree::nodesOf(int cluster) const {
  return {TreeStyle::shape(style_.aimInside(job_, cluster), job_.sites()[cluster].nodes.size()),
          job_.seat(branches_[cluster].top).node, twist_};
}

size_t Tree::headSeat(const Job& job, Rank top, size_t nodeSize) {
  const Job::Seat& seat = job.seat(top);
  return seat.inNode * nodeSize / job.sites()[job.clusterOf(top)].nodes[seat.node].size();
}

Rank Tree::head(int cluster, int node) const {
  const auto& nodes = job_.sites()[cluster].nodes;
  return nodes[node][headSeat(job_, branches_[cluster].top, nodes[node].size())];
}

Turned Tree::ranksOf(int cluster, int node) const {
  return {TreeStyle::shape(style_.aimInside(job_, cluster), job_.sites()[cluster].nodes[node].size()),
          job_.seat(head(cluster, node)).inNode};
}

Tree::Vertex Tree::vertex(Rank rank) const {
  const int cluster = job_.clusterOf(rank);
  const Job::Seat& seat = job_.seat(rank);
  const Turned nodes = nodesOf(cluster);
  const Turned ranks = ranksOf(cluster, seat.node);
  const int depth = branches_[cluster].depth + nodes.depth(seat.node) + ranks.depth(seat.inNode);
  if (seat.inNode != ranks.root) return {job_.sites()[cluster].nodes[seat.node][ranks.parent(seat.inNode)], depth};
  if (seat.node != nodes.root) return {head(cluster, nodes.parent(seat.node)), depth};
  return {branches_[cluster].parent, depth};
}

std::vector<Rank> Tree::foreignChildren(int cluster) const {
  std::vector<Rank> children;
  clusters_.forEachChild(cluster, [&](int child) { children.push_back(branches_[child].top); });
  return children;
}

std::vector<Rank> Tree::children(Rank rank) const {
  const int cluster = job_.clusterOf(rank);
  const Job::Seat& seat = job_.seat(rank);
  const Turned ranks = ranksOf(cluster, seat.node);
  std::vector<Rank> children = rank == branches_[cluster].gate ? foreignChildren(cluster) : std::vector<Rank>{};
  if (seat.inNode == ranks.root) {
    nodesOf(cluster).forEachChild(seat.node, [&](int node) { children.push_back(head(cluster, node)); });
  }
  const Job::Node& node = job_.sites()[cluster].nodes[seat.node];
  ranks.forEachChild(seat.inNode, [&](int child) { children.push_back(node[child]); });
  return children;
}

}  // namespace hetccl
