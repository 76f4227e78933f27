#include <algorithm>

#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {
namespace {

using Aim = TreeStyle::Aim;
using Schedule = AlltoAllSchedule::Kind;

/// With one rank, a collective is a copy, which a reduction may scale.
Algorithm alone(const Job& job, const Call& call) {
  const Extent to = call.receiveBlock(0);
  const Step copy{.inputs = {input(call.sendBlock(0).offset)},
                  .outputs = {output(to.offset)},
                  .bytes = to.bytes,
                  .chunk = job.staging().chunk,
                  .finishes = call.reduces()};
  return {"copy", [copy](Rank /*self*/) { return std::move(PlanBuilder().add(copy)).build(); }};
}

/// Up to this size, one more hop costs more than it saves.
size_t latencyLimit(const Job& job) { return std::max(job.chunkOverhead() / 4, 4 * KiB); }

Algorithm inForest(const Job& job, const Call& call, Aim aim) {
  return withGreetings(job, call, forest(job, call, aim));
}

Algorithm chooseAllReduce(const Job& job, const Call& call) {
  // One shot sends more than it must across a border, unless there are only two ranks.
  const int mostForOneShot = job.sites().size() == 1 ? 8 : 2;
  const bool oneShot = job.uniformArithmetic() && job.size() <= mostForOneShot;
  // Two ranks send no more that way, in half as many messages. They only add twice as much.
  const size_t mostForTwo = job.networked() ? streamedChunk(job) : 2 * job.chunkOverhead();
  const size_t most = job.size() == 2 ? mostForTwo : 2 * latencyLimit(job);
  if (oneShot && call.bytes() * (job.size() - 1) <= most) return oneShotAllReduce(job, call);
  return inForest(job, call, call.bytes() <= latencyLimit(job) ? Aim::latency : Aim::spreadRoots);
}

bool relays(Schedule kind) {
  return kind == Schedule::bruck || kind == Schedule::forward || kind == Schedule::aggregate;
}

/// The setting, or else the tuning rule that was measured nearest to this size. An alltoAllV has no size in common.
AlltoAllSchedule requestedSchedule(const Job& job, const Call& call) {
  const std::vector<Tuning::Rule>& rules = job.tuning().rules;
  const bool tuned = job.settings().alltoall.kind == Schedule::automatic && !rules.empty();
  if (!tuned || call.collective() == Collective::alltoAllV) return job.settings().alltoall;
  const auto apart = [&](const Tuning::Rule& rule) {
    const double ratio = static_cast<double>(rule.blockBytes) / static_cast<double>(call.bytes());
    return std::max(ratio, 1 / ratio);
  };
  return std::ranges::min(rules, {}, apart).schedule;
}

Algorithm automaticAlltoAll(const Job& job, const Call& call) {
  constexpr size_t tinyBlock = 256;
  constexpr int manyRanks = 32;
  constexpr int mostForThreeStages = 256;  // Its planning grows with the square of the ranks.
  if (std::optional<Algorithm> native = wholeNative(job, call)) return *native;
  if (call.collective() == Collective::alltoAll) {
    if (call.bytes() <= tinyBlock && job.size() > manyRanks) {
      if (std::optional<Algorithm> bruck = bruckAlltoAll(job, call)) return *bruck;
    }
    const bool evenBorders = std::ranges::all_of(job.sites(), &Job::Site::evenBorders);
    if (!evenBorders && job.sites().size() > 1 && job.size() <= mostForThreeStages)
      return withGreetings(job, call, threeStageAlltoAll(job, call));
  }
  if (job.size() <= manyRanks) return directAlltoAll(job, call, {Schedule::linear});
  return directAlltoAll(job, call, {Schedule::window, manyRanks});
}

Algorithm chooseAlltoAll(const Job& job, const Call& call) {
  AlltoAllSchedule schedule = requestedSchedule(job, call);
  if (call.collective() == Collective::alltoAllV && relays(schedule.kind) && !needsCountMatrix(job)) schedule = {};
  switch (schedule.kind) {
    case Schedule::automatic: return automaticAlltoAll(job, call);
    case Schedule::forward:
    case Schedule::aggregate: return withGreetings(job, call, relayedAlltoAll(job, call, schedule));
    case Schedule::bruck: {
      const std::optional<Algorithm> bruck = bruckAlltoAll(job, call);
      return bruck ? *bruck : directAlltoAll(job, call, {Schedule::pairwise});
    }
    default: return directAlltoAll(job, call, schedule);
  }
}

}  // namespace

bool needsCountMatrix(const Job& job) {
  constexpr int mostRanks = 1024;  // Every rank gets a count for every pair, in every call: 8 MiB here.
  return job.size() > 1 && job.size() <= mostRanks && relays(job.settings().alltoall.kind);
}

Algorithm chooseAlgorithm(const Job& job, const Call& call) {
  const Collective collective = call.collective();
  if (job.size() == 1) return alone(job, call);
  if (collective == Collective::alltoAllV) return chooseAlltoAll(job, call);
  if (call.share(job.size() - 1).end() == 0) return disseminationBarrier(job);
  if (collective == Collective::alltoAll) return chooseAlltoAll(job, call);
  if (std::optional<Algorithm> native = wholeNative(job, call)) return *native;

  switch (collective) {
    case Collective::allReduce: return chooseAllReduce(job, call);
    case Collective::reduce:
    case Collective::broadcast:
      return inForest(job, call, call.bytes() <= latencyLimit(job) ? Aim::latency : Aim::singleRoot);
    case Collective::gather:
    case Collective::scatter: return withGreetings(job, call, fan(job, call));
    default: return inForest(job, call, Aim::spreadRoots);
  }
}

}  // namespace hetccl
