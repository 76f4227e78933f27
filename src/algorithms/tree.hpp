#pragma once

#include "algorithms/intervals.hpp"
#include "algorithms/shape.hpp"

namespace hetccl {

inline constexpr Rank nobody = -1;

/// What the trees of one call have in common.
struct TreeStyle {
  enum class Aim {
    latency,      ///< Few hops.
    spreadRoots,  ///< Bandwidth, where all ranks take turns as the root.
    singleRoot,   ///< Bandwidth, where no rank may have more to carry than the others.
  };

  /// How a cluster reduces and copies among its own ranks.
  enum class Inside {
    ours,
    native,
    nativeWithBorder,  ///< The vendor's library also adds the data of other clusters.
  };

  /// Of a level with this many members.
  static Shape shape(Aim aim, size_t members);
  /// The aim of the two levels inside a cluster.
  Aim aimInside(const Job& job, int cluster) const;

  Aim aim;
  bool climbs;                 ///< A reduction goes up to the root.
  bool descends;               ///< A copy comes down from it.
  std::vector<Inside> inside;  ///< By cluster.
};

/// One interval's spanning tree: over the clusters, over the hosts of each cluster, over the ranks of each host. A
/// reduction climbs it and a copy descends it, so the interval crosses each border once each way, which is the least.
class Tree {
public:
  /// A cluster's place in the tree.
  struct Branch {
    Rank top = nobody;
    Rank parent = nobody;  ///< Of the top, in another cluster.
    int depth = 0;         ///< Of the top.
    Rank gate = nobody;    ///< The border rank. It differs from the top only in the root's cluster.
    int gateDepth = 0;
  };

  struct Vertex {
    Rank parent = nobody;
    int depth = 0;
  };

  Tree(const Job& job, const TreeStyle& style, const Interval& interval);

  const Branch& branch(int cluster) const { return branches_[cluster]; }
  /// The tops of the clusters that hang from this cluster's gate.
  std::vector<Rank> foreignChildren(int cluster) const;

  /// These two are for ranks of clusters whose inside is ours.
  Vertex vertex(Rank rank) const;
  std::vector<Rank> children(Rank rank) const;

  /// A node is joined to the others of its cluster through its head. That is the rank in this seat.
  static size_t headSeat(const Job& job, Rank top, size_t nodeSize);

private:
  Turned nodesOf(int cluster) const;
  Rank head(int cluster, int node) const;
  Turned ranksOf(int cluster, int node) const;

  const Job& job_;
  const TreeStyle& style_;
  int twist_;
  Turned clusters_;
  std::vector<Branch> branches_;
};

}  // namespace hetccl
