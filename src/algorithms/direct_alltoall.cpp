// Every block goes straight to its destination. The schedules differ only in which transfers may be under way together.

#include <algorithm>
#include <utility>

#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {
namespace {

/// The peers of one loop. Its receives are the sends of the same loop on their ranks.
struct Round {
  std::vector<Rank> targets;
  std::vector<Rank> sources;
};

/// The kth transfer goes k ranks ahead, so no two ranks aim at the same one.
std::vector<Round> staggeredRounds(Rank self, int size, int width) {
  std::vector<Round> rounds(divideUp(size - 1, width));
  for (int distance = 1; distance < size; ++distance) {
    Round& round = rounds[(distance - 1) / width];
    round.targets.push_back((self + distance) % size);
    round.sources.push_back((self + size - distance) % size);
  }
  return rounds;
}

/// Everybody takes its peers in rank order, so all start at rank 0.
std::vector<Round> sameOrderRounds(Rank self, int size, int width) {
  std::vector<Round> rounds(divideUp(2 * size, width));
  for (Rank other = 0; other < size; ++other) {
    if (other == self) continue;
    Round& round = rounds[(self + other) / width];
    round.targets.push_back(other);
    round.sources.push_back(other);
  }
  return rounds;
}

/// In phase t, group g sends to group g + t.
std::vector<Round> blockRounds(Rank self, int size, int width) {
  const int groups = static_cast<int>(divideUp(size, width));
  std::vector<Round> rounds(groups);
  const auto list = [&](int group, std::vector<Rank>& peers) {
    const int members = std::min(width, size - group * width);
    for (int i = 0; i < members; ++i) {
      const Rank other = group * width + (self + i) % members;
      if (other != self) peers.push_back(other);
    }
  };
  for (int phase = 0; phase < groups; ++phase) {
    list((self / width + phase) % groups, rounds[phase].targets);
    list((self / width + groups - phase) % groups, rounds[phase].sources);
  }
  return rounds;
}

/// Gives a send, a receive or the rank's own copy the place and size of its block.
void bindBlock(Step& step, const Call& call, Rank self) {
  Operand& from = step.inputs[0];
  Operand& to = step.outputs[0];
  const auto bind = [&](Operand& operand, Extent block) {
    operand.offset = block.offset;
    step.bytes = block.bytes;
  };
  if (from.local()) bind(from, call.sendBlock(to.local() ? self : to.peer));
  if (to.local()) bind(to, call.receiveBlock(from.local() ? self : from.peer));
  if (call.collective() == Collective::alltoAllV) step.signedCount = step.bytes / sizeOf(call.signature.type());
}

}  // namespace

bool rebindCounts(Plan& plan, const Call& from, const Call& to, Rank self) {
  if (!plan.bindsCounts || (from.receiveBlock(self).bytes > 0) != (to.receiveBlock(self).bytes > 0)) return false;
  for (Loop& loop : plan.loops) {
    loop.iterations = 1;
    for (Step& step : loop.steps) {
      if (!step.signedCount) continue;  // A greeting.
      bindBlock(step, to, self);
      step.countChunks();
      loop.iterations = std::max(loop.iterations, step.chunks);
    }
  }
  return true;
}

Algorithm directAlltoAll(const Job& job, const Call& call, AlltoAllSchedule schedule) {
  using Kind = AlltoAllSchedule::Kind;
  constexpr int widestLoop = 16;           // A device runs loops in order, and shares its slots among a loop's peers.
  constexpr size_t eagerTotal = 16 * KiB;  // So little from all peers together overflows no switch, and needs no grant.
  const int size = job.size();
  const Kind kind = schedule.kind;
  const int window = std::clamp(kind == Kind::linear ? size : kind == Kind::pairwise ? 1 : schedule.size, 1, size - 1);
  const int width = kind == Kind::block ? std::min(schedule.size, size) : std::min(window, widestLoop);
  const bool uneven = call.collective() == Collective::alltoAllV;
  const bool contended = size > 2 && (uneven || window < size - 1 || call.bytes() * (size - 1) > eagerTotal);
  // The ranks of an alltoAllV know only their own counts, so their serial order needs one chunk for all.
  // A loop's peers get two slots each, and each transfer of the window gets one.
  const size_t chunk = chunkFor(job, uneven ? 16 * MiB : call.bytes(), 1, chunkLimit(job, std::max(width, window / 2)));
  const auto roundsOf = kind == Kind::block             ? blockRounds
                        : kind == Kind::sameOrderWindow ? sameOrderRounds
                                                        : staggeredRounds;

  Algorithm algorithm{toString(schedule), [=](Rank self) {
                        PlanBuilder plan(chunk);
                        const auto move = [&](Operand from, Operand to) {
                          Step step{.inputs = {from}, .outputs = {to}};
                          bindBlock(step, call, self);
                          plan.add(std::move(step));
                        };
                        bool copiesOwn = call.receiveBlock(self).bytes > 0;
                        for (const Round& round : roundsOf(self, size, width)) {
                          plan.phase();
                          for (const Rank target : round.targets) move(input(), peer(target));
                          if (std::exchange(copiesOwn, false)) move(input(), output());
                          for (const Rank source : round.sources) move(peer(source), output());
                        }
                        plan->bindsCounts = uneven;
                        if (contended)
                          plan->concurrency = {.window = std::max(window, width), .phased = kind == Kind::block};
                        plan->strict = contended;
                        return std::move(plan).build();
                      }};
  // A staggered schedule starts with the neighbours, as a greeting does.
  return roundsOf == staggeredRounds ? algorithm : withGreetings(job, call, std::move(algorithm));
}

}  // namespace hetccl
