#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "diagnosis/verdict.hpp"

namespace hetccl {
namespace {

using Wait = Snapshot::Wait;

/// Where an awaited rank stands with the matching call. Of several ends of the search, the earliest here is the cause.
enum class Standing { absent, queued, unknown, behind, inside, finished };

/// Sequence numbers wrap around.
bool precedes(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

Standing standingOf(const Snapshot& peer, int lane, uint32_t sequence) {
  const auto found = std::ranges::find(peer.lanes, lane, &Snapshot::Lane::lane);
  const Snapshot::Lane counts = found == peer.lanes.end() ? Snapshot::Lane{} : *found;
  if (precedes(counts.begun + counts.queued, sequence)) return Standing::absent;
  const bool heldBack = std::ranges::any_of(peer.waits, [&](const Wait& wait) {
    return wait.lane == lane && !wait.reached && !precedes(sequence, wait.sequence);
  });
  if (heldBack) return Standing::queued;
  if (precedes(counts.begun, sequence)) return counts.begun == counts.ended ? Standing::queued : Standing::behind;
  return precedes(counts.ended, sequence) ? Standing::inside : Standing::finished;
}

/// Who waits for whom, as far as one stalled call is concerned. It is found breadth first.
class WaitGraph {
public:
  WaitGraph(const Snapshots& known, const Snapshot& stalled, const Wait& wait) : known_(known) {
    nodeOf(stalled, wait, std::nullopt);
    for (size_t node = 0; node < nodes_.size(); ++node) {
      for (const Rank peer : nodes_[node].wait->peers) follow(node, peer);
    }
  }

  Finding conclude() const {
    const auto end = std::ranges::min_element(ends_, {}, &Edge::standing);
    if (end != ends_.end() && end->standing < Standing::unknown) return blame(*end);
    for (const Edge& edge : edges_) {
      if (edge.standing >= Standing::inside) continue;
      if (std::optional<Path> cycle = pathBetween(edge.to, edge.from)) {
        cycle->insert(cycle->begin(), &edge);
        return {Verdict::deadlock, "ranks wait for each other in a cycle: " + tell(*cycle)};
      }
    }
    if (end != ends_.end()) return blame(*end);
    if (edges_.empty()) return {Verdict::slowRank, fmt::format("{} waits for its device", nodes_[0].rank->name)};
    Path path = *pathBetween(0, edges_.back().from);
    path.push_back(&edges_.back());
    return {Verdict::congestion, tell(path) + "; the data is held up in the network or the vendor's library"};
  }

private:
  struct Node {
    const Snapshot* rank;
    const Wait* wait;
    Rank gateway;  ///< The last rank on the way here that belongs to the stalled call's communicator.
    std::vector<size_t> edges;
  };

  struct Edge {
    size_t from;
    Rank peer;
    const Snapshot* snapshot;  ///< The peer's, if it is known.
    Standing standing;
    size_t to = 0;
  };

  using Path = std::vector<const Edge*>;

  bool atHome(const Snapshot& rank) const { return rank.communicator == nodes_[0].rank->communicator; }

  size_t nodeOf(const Snapshot& rank, const Wait& wait, std::optional<Rank> gateway) {
    const auto [place, added] =
        indices_.try_emplace({rank.communicator, rank.rank, wait.lane, wait.sequence}, nodes_.size());
    if (added) nodes_.push_back({&rank, &wait, gateway && !atHome(rank) ? *gateway : rank.rank});
    return place->second;
  }

  void follow(size_t from, Rank rank) {
    const Snapshot& waiter = *nodes_[from].rank;
    const Wait& wait = *nodes_[from].wait;
    const Snapshot* peer = known_.of(waiter.communicator, rank);
    if (peer == nullptr || waiter.rank < 0 || waiter.rank >= maxRanks) {
      return ends_.push_back({from, rank, nullptr, Standing::unknown});
    }
    const int lane = matchingLane(wait.lane, waiter.rank);
    Edge edge{from, rank, peer, standingOf(*peer, lane, wait.sequence)};
    const Rank gateway = atHome(waiter) ? rank : nodes_[from].gateway;
    const size_t edgesBefore = edges_.size();
    const auto link = [&](const Snapshot& holder, const Wait& held) {
      if (held.peers.empty()) return;
      edge.to = nodeOf(holder, held, gateway);
      nodes_[from].edges.push_back(edges_.size());
      edges_.push_back(edge);
    };
    if (edge.standing <= Standing::queued) {
      for (const Snapshot* sibling : siblingsOf(*peer)) {
        for (const Wait& other : sibling->waits) link(*sibling, other);
      }
    } else {
      for (const Wait& other : peer->waits) {
        if (other.lane == lane && !precedes(wait.sequence, other.sequence)) link(*peer, other);
      }
    }
    if (edges_.size() == edgesBefore) ends_.push_back(edge);
  }

  /// The ranks, in any communicator, whose calls may keep this one from making its own. Where a communicator's ranks
  /// are threads of one process those are the same thread's, and otherwise all of the process.
  std::vector<const Snapshot*> siblingsOf(const Snapshot& rank) const {
    std::vector<const Snapshot*> siblings;
    std::set<std::string_view> communicators;
    bool threaded = false;
    for (const auto& [key, other] : known_) {
      if (other.process != rank.process) continue;
      siblings.push_back(&other);
      threaded |= !communicators.insert(other.communicator).second;
    }
    if (threaded) std::erase_if(siblings, [&](const Snapshot* other) { return other->thread != rank.thread; });
    return siblings;
  }

  /// A shortest one.
  std::optional<Path> pathBetween(size_t start, size_t goal) const {
    std::map<size_t, const Edge*> reachedBy{{start, nullptr}};
    std::vector<size_t> queue{start};
    for (size_t next = 0; next < queue.size() && !reachedBy.contains(goal); ++next) {
      for (const size_t edge : nodes_[queue[next]].edges) {
        if (reachedBy.try_emplace(edges_[edge].to, &edges_[edge]).second) queue.push_back(edges_[edge].to);
      }
    }
    if (!reachedBy.contains(goal)) return std::nullopt;
    Path path;
    for (size_t node = goal; node != start; node = path.back()->from) path.push_back(reachedBy[node]);
    std::ranges::reverse(path);
    return path;
  }

  Finding blame(const Edge& end) const {
    Path path = *pathBetween(0, end.from);
    path.push_back(&end);
    Finding finding{.text = tell(path)};
    if (end.standing == Standing::absent) {
      const std::string& last = end.snapshot->lastCall;
      finding.text += last.empty() ? ", nor any other" : ", and whose last call was " + last;
    }
    using enum Verdict;
    finding.verdict = std::array{application, headOfLine, none, slowRank, slowRank, congestion}[size_t(end.standing)];
    const auto queued = [](const Edge* edge) { return edge->standing == Standing::queued; };
    if (std::ranges::any_of(path, queued)) finding.verdict = headOfLine;
    if (end.standing != Standing::unknown) return finding;
    for (const Edge& each : ends_) {
      const Node& waiter = nodes_[each.from];
      if (each.standing == Standing::unknown)
        finding.toAsk.push_back(atHome(*waiter.rank) ? each.peer : waiter.gateway);
    }
    return finding;
  }

  /// It passes over ranks that only wait in the same call, since they are not the cause.
  std::string tell(const Path& path) const {
    constexpr std::array<std::string_view, 6> predicates = {
        "has not made that call", "has made that call, but behind other work on its stream",
        "has given no account",   "is still in an earlier call",
        "is in that call",        "has finished that call"};
    std::string text;
    const Node* waiter = nullptr;
    for (const Edge* edge : path) {
      if (waiter == nullptr) waiter = &nodes_[edge->from];
      if (edge->standing >= Standing::inside && edge != path.back()) continue;
      const std::string where = atHome(*waiter->rank) ? "" : " of communicator " + waiter->rank->communicator;
      const std::string peer = edge->snapshot != nullptr ? edge->snapshot->name : fmt::format("rank {}", edge->peer);
      text += fmt::format("{}{} waits in {}{} for {}, which {}", text.empty() ? "" : "; ", waiter->rank->name,
                          waiter->wait->call, where, peer, predicates[size_t(edge->standing)]);
      waiter = nullptr;
    }
    return text;
  }

  const Snapshots& known_;
  std::vector<Node> nodes_;
  std::map<std::tuple<std::string_view, Rank, int, uint32_t>, size_t> indices_;
  std::vector<Edge> edges_;
  std::vector<Edge> ends_;  ///< To ranks that wait for nobody.
};

}  // namespace

Finding explainStall(const Snapshots& known, const Snapshot& stalled, const Snapshot::Wait& wait) {
  return WaitGraph(known, stalled, wait).conclude();
}

}  // namespace hetccl
