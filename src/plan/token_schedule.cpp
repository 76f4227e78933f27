#include "plan/token_schedule.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace hetccl {
namespace {

/// The rank of the host through which the source's tokens pass: on its own host, the source itself.
Rank relayOf(const Job& job, Rank source, const std::vector<Rank>& host) {
  return host[job.seat(source).inHost % host.size()];
}

class TokenScheduler {
public:
  TokenScheduler(const Job& job, Rank self, const std::vector<size_t>& firstTokens, size_t chunk,
                 const Destinations& destinations)
      : job_(job),
        topology_(job.topology()),
        home_(job.hosts()[topology_.ranks[self].host]),
        self_(self),
        firstTokens_(firstTokens),
        chunk_(chunk),
        destinations_(destinations),
        wanted_(job.size()) {}

  TokenSchedule build() && {
    size_t most = 1;
    for (Rank rank = 0; rank < topology_.size(); ++rank)
      most = std::max(most, firstTokens_[rank + 1] - firstTokens_[rank]);
    const size_t rounds = divideUp(most, chunk_) + (job_.hosts().size() > 1 ? 1 : 0);
    for (size_t index = 0; index < rounds; ++index) {
      TokenSchedule::Round& round = schedule_.rounds.emplace_back();
      planSends(round, index);
      planReceives(round, index);
    }
    return std::move(schedule_);
  }

private:
  /// Calls `visit(token)` for the source's tokens of a chunk, with `wanted_` set.
  template <class Visit>
  void forEachToken(Rank source, size_t chunk, Visit visit) {
    const size_t first = firstTokens_[source] + chunk * chunk_;
    for (size_t token = first; token < std::min(first + chunk_, firstTokens_[source + 1]); ++token) {
      look(token);
      visit(token);
    }
  }

  void look(size_t token) {
    std::ranges::fill(wanted_, 0);
    destinations_(token, wanted_);
  }

  bool wantedOn(const std::vector<Rank>& host) const {
    return std::ranges::any_of(host, [&](Rank rank) { return wanted_[rank] != 0; });
  }

  /// A peer's block has our own tokens first, then those that we hand on, by their source.
  void planSends(TokenSchedule::Round& round, size_t index) {
    std::vector<Rank> peers = home_;  // By the column of a fan's table.
    for (const std::vector<Rank>& host : job_.hosts()) {
      if (&host != &home_) peers.push_back(relayOf(job_, self_, host));
    }
    round.sends.resize(topology_.size());
    std::vector<int32_t>& words = schedule_.words;
    const auto addLine = [&](TokenSchedule::Fan& fan) {
      ++fan.count;
      for (const Rank peer : std::span(peers).first(fan.width)) {
        const bool near = topology_.sameHost(peer, self_);
        const bool goes = near ? wanted_[peer] != 0 : wantedOn(job_.hosts()[topology_.ranks[peer].host]);
        words.push_back(goes ? static_cast<int32_t>(round.sends[peer].count++) : -1);
        schedule_.crossings += goes && !near ? 1 : 0;
      }
    };
    round.firstToken = index * chunk_;
    round.own = {0, words.size(), static_cast<int>(peers.size())};
    forEachToken(self_, index, [&](size_t) { addLine(round.own); });
    round.relayed = {0, words.size(), static_cast<int>(home_.size())};
    for (const size_t token : held_) {
      look(token);
      addLine(round.relayed);
    }

    size_t rows = 0;
    for (TokenSchedule::Block& block : round.sends) block.first = std::exchange(rows, rows + block.count);
    for (const TokenSchedule::Fan& fan : {round.own, round.relayed}) {
      for (size_t entry = 0; entry < fan.count * fan.width; ++entry) {
        int32_t& row = words[fan.table + entry];
        if (row >= 0) row += static_cast<int32_t>(round.sends[peers[entry % fan.width]].first);
      }
    }
  }

  void planReceives(TokenSchedule::Round& round, size_t index) {
    round.receives.resize(topology_.size());
    round.lines = schedule_.words.size();
    const auto keep = [&](size_t token) {
      if (wanted_[self_] == 0) return;
      schedule_.words.push_back(static_cast<int32_t>(token));
      ++round.kept;
    };
    for (const Rank peer : home_) {
      const size_t first = round.kept;
      forEachToken(peer, index, keep);
      for (Rank source = 0; source < topology_.size() && index > 0; ++source) {
        if (relays(peer, source)) forEachToken(source, index - 1, keep);
      }
      round.receives[peer] = {first, round.kept - first};
    }
    held_.clear();
    for (Rank source = 0; source < topology_.size(); ++source) {
      if (!relays(self_, source)) continue;
      const size_t before = held_.size();
      forEachToken(source, index, [&](size_t token) {
        if (wantedOn(home_)) held_.push_back(token);
      });
      round.receives[source] = {round.kept + before, held_.size() - before};
    }
  }

  bool relays(Rank neighbour, Rank source) const {
    return source != neighbour && relayOf(job_, source, home_) == neighbour;
  }

  const Job& job_;
  const Topology& topology_;
  const std::vector<Rank>& home_;
  Rank self_;
  const std::vector<size_t>& firstTokens_;
  size_t chunk_;
  const Destinations& destinations_;
  std::vector<char> wanted_;
  std::vector<size_t> held_;  ///< The tokens that this rank received in the last round to hand on.
  TokenSchedule schedule_;
};

}  // namespace

size_t rowsPerToken(const Job& job) {
  size_t most = 0;
  for (const std::vector<Rank>& host : job.hosts()) {
    size_t sources = 0;  // Of the host's first rank, which has the most.
    for (Rank source = 0; source < job.size(); ++source) sources += relayOf(job, source, host) == host[0] ? 1 : 0;
    most = std::max({most, sources * host.size() + job.hosts().size() - 1, job.size() + sources - 1});
  }
  return most;
}

TokenSchedule scheduleTokens(const Job& job, Rank self, const std::vector<size_t>& firstTokens, size_t chunk,
                             const Destinations& destinations) {
  return TokenScheduler(job, self, firstTokens, chunk, destinations).build();
}

}  // namespace hetccl
