// `forward` crosses to the rank with the source's local index on the target host, which passes the block on.
// `aggregate` first hands the block to the rank with the target's local index, which sends it across. Either way a
// rank exchanges data with one rank of each equal host; between unequal hosts the relays share the blocks evenly.

#include <algorithm>

#include "algorithms/catalogue.hpp"
#include "algorithms/routes.hpp"

namespace hetccl {
namespace {

/// Flow d is all that any host has for the host d ahead of it.
class HostExchanges final : public Flows {
public:
  HostExchanges(const Job& job, Call call, bool forwards)
      : job_(job),
        call_(std::move(call)),
        forwards_(forwards),
        largestBlock_(call_.matrix.empty() ? call_.bytes() : std::ranges::max(call_.matrix)) {
    for (const Ranks& host : job.hosts()) largestHost_ = std::max(largestHost_, host.size());
    for (const Ranks& host : job.hosts()) {
      if (host.size() > 1) handedOn_ = std::clamp(divideUp(largestHost_, host.size()), handedOn_, mostHandedOn);
    }
  }

  size_t count() const override { return job_.hosts().size(); }
  size_t bytes(size_t /*distance*/) const override { return largestBlock_; }

  /// For each other host, a rank has a block on the network for each of that host's ranks.
  Load measure(std::span<const size_t> distances) const override {
    const size_t own = std::ranges::count(distances, 0);
    const size_t others = distances.size() - own;
    const size_t crossing = others * largestHost_;
    const auto blocks = [&](size_t number) { return Load::Use{number * largestBlock_, number}; };
    Load load{.pool = blocks(crossing)};
    if (largestHost_ == 1) return load;
    if (others > 0) load.hops = 2;
    if (job_.settings().transports.shm) {
      load.ring = blocks(own + others * handedOn_);
    } else {
      load.pool += blocks(distances.size() * largestHost_);
    }
    return load;
  }

  void emit(size_t distance, Rank self, FlowSteps& steps) const override {
    const auto& hosts = job_.hosts();
    const size_t home = job_.topology().ranks[self].host;
    addBlocks(hosts[home], hosts[(home + distance) % count()], self, steps);
    if (distance > 0) addBlocks(hosts[(home + count() - distance) % count()], hosts[home], self, steps);
  }

private:
  using Ranks = std::vector<Rank>;

  /// Where a relay would have more blocks than this for one neighbour, they go without a relay.
  static constexpr size_t mostHandedOn = 8;

  /// The ranks of the relaying host take equal runs of the blocks, in the order of the ranks on the far host.
  void addBlocks(const Ranks& sources, const Ranks& targets, Rank self, FlowSteps& steps) const {
    const Ranks& near = forwards_ ? targets : sources;
    const Ranks& far = forwards_ ? sources : targets;
    const bool relayed = &near != &far && far.size() <= mostHandedOn * near.size();
    for (size_t i = 0; i < far.size(); ++i) {
      for (size_t j = 0; j < near.size(); ++j) {
        const Rank relay = relayed ? near[(i * near.size() + j) / far.size()] : near[j];
        if (self != far[i] && self != relay && self != near[j]) continue;
        const auto [from, to] = forwards_ ? std::pair(far[i], near[j]) : std::pair(near[j], far[i]);
        // Only its source and its destination know where a block of an alltoAllV lies, and only they look.
        const Route route{{from, relay, relay, to},
                          call_.sendBlock(to).offset,
                          call_.receiveBlock(from).offset,
                          call_.bytesBetween(from, to, job_.size())};
        addHop(route, self, steps);
      }
    }
  }

  const Job& job_;
  Call call_;
  bool forwards_;
  size_t largestBlock_;
  size_t largestHost_ = 1;
  size_t handedOn_ = 1;  ///< The most blocks of one flow between a relay and one neighbour.
};

}  // namespace

Algorithm relayedAlltoAll(const Job& job, const Call& call, AlltoAllSchedule schedule) {
  const bool forwards = schedule.kind == AlltoAllSchedule::Kind::forward;
  return alongRoutes(job, toString(schedule), std::make_shared<HostExchanges>(job, call, forwards), /*strict=*/true);
}

}  // namespace hetccl
