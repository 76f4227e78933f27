#include "algorithms/intervals.hpp"
#include "algorithms/pipeline.hpp"
#include "algorithms/proof.hpp"

namespace hetccl {
namespace {

using enum Collective;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int manyHosts = 8;  // The code is the same, and a sanitizer makes it ten times slower.
#else
constexpr int manyHosts = 128;
#endif
constexpr int manyRanks = 8 * manyHosts;

Job flatJob(const Settings& settings = {}) { return jobOf(fmt::format("host:{}x8", manyHosts), settings); }

Settings scheduled(std::string_view schedule) { return {.alltoall = parseSchedule(schedule)}; }

/// 16,384 ranks, in clusters whose sizes, hosts and NICs all differ.
Job hugeJob(const Settings& settings) {
  return jobOf("cuda:1027x8@8x400G,hip:765x8@3x200G,host:1024x2@1x25G", settings);
}

size_t stepsOf(const Job& job, Collective collective, size_t count, Rank self) {
  size_t total = 0;
  for (const Loop& loop : chooseAlgorithm(job, {{collective, count, hetcclFloat32}}).planFor(self).loops)
    total += loop.steps.size();
  return total;
}

TEST(At1024Ranks, OurOwnAlgorithmsAreRight) {
  const Job job = flatJob();
  for (const Collective collective : {allReduce, reduce, broadcast}) {
    EXPECT_EQ(Proof(job, collective, 3).name, "tree");
    Proof(job, collective, (1 << 18) + 1);
  }
  for (const Collective collective : {reduceScatter, allGather, gather, scatter}) Proof(job, collective, 33);
  EXPECT_EQ(Proof(job, barrier, 0).name, "dissemination");
}

TEST(At1024Ranks, TheThreeStagesAreRightOverVendorsLibraries) {
  const std::string layout = fmt::format("cuda:{}x8@2x200G,hip:{}x8@1x100G", manyHosts * 3 / 4, manyHosts / 4);
  for (const ReduceWay way : {ReduceWay::kernel, ReduceWay::border}) {
    EXPECT_EQ(Proof(jobOf(layout, {.reduce = way}), allReduce, 1 << 16).name, "three-stage");
  }
  EXPECT_EQ(Proof(jobOf(layout), allGather, 33).name, "three-stage");
  EXPECT_EQ(Proof(jobOf(fmt::format("cuda:{}x8", manyHosts)), reduceScatter, 33).name, "native");
}

TEST(At1024Ranks, DirectSchedulesKeepTheirFanIn) {
  const std::pair<const char*, int> schedules[] = {
      {"linear", manyRanks - 1}, {"pairwise", 1}, {"window:4", 4}, {"same-order:8", 8}, {"block:24", 24}};
  for (const auto& [schedule, fanIn] : schedules) {
    EXPECT_EQ(Proof(flatJob(scheduled(schedule)), alltoAll, 100).bounds.fanIn, fanIn) << schedule;
  }
}

TEST(At1024Ranks, RelayedSchedulesKeepTheirFanIn) {
  for (const char* schedule : {"forward", "aggregate"}) {
    EXPECT_EQ(Proof(flatJob(scheduled(schedule)), alltoAll, 100).bounds.networkFanIn, manyHosts - 1) << schedule;
  }
}

TEST(At1024Ranks, TinyBlocksTakeLogarithmicRounds) {
  const Proof proof(flatJob(), alltoAll, 2);
  EXPECT_EQ(proof.name, "bruck");
  EXPECT_EQ(proof.bounds.fanIn, std::bit_width(unsigned{manyRanks - 1}));
}

TEST(At16384Ranks, APlanHasAFewStepsForEachRank) {
  for (const bool native : {false, true}) {
    const Job job = hugeJob({.native = native});
    for (const Collective collective : {allReduce, reduce, broadcast}) {
      EXPECT_LT(stepsOf(job, collective, 1 << 30, 0), job.size() / 2);
    }
    for (const Collective collective : {reduceScatter, allGather, gather, scatter, alltoAll}) {
      EXPECT_LE(stepsOf(job, collective, 1 << 16, 0), 2 * job.size());
    }
  }
  for (const char* schedule : {"bruck", "forward", "aggregate"}) {
    const Job job = hugeJob(scheduled(schedule));
    EXPECT_LE(stepsOf(job, alltoAll, 1, 0), 4 * job.size()) << schedule;
  }
}

TEST(At16384Ranks, EachFlowIsMeasuredAboutOnce) {
  /// Each asks for a message in the same ring, so that only a few fit one batch.
  struct Crowd final : Flows {
    size_t count() const override { return 16384; }
    size_t bytes(size_t /*flow*/) const override { return 1; }
    void emit(size_t /*flow*/, Rank /*self*/, FlowSteps& /*steps*/) const override {}
    Load measure(std::span<const size_t> flows) const override {
      measured += flows.size();
      return {.ring = {flows.size(), flows.size()}};
    }
    mutable size_t measured = 0;
  };
  const auto crowd = std::make_shared<Crowd>();
  const Pipeline pipeline(jobOf("host:2"), crowd);
  EXPECT_GE(crowd->measured, crowd->count());
  EXPECT_LT(crowd->measured, crowd->count() * 5 / 4);
}

TEST(At16384Ranks, AThousandIntervalsLoadBordersAndSeatsEvenly) {
  const Job job = jobOf("cuda:1024x8,hip:1024x8");
  constexpr size_t bytes = 1024 * MiB;
  const std::vector<Interval> intervals = cutAtBorders(job, {{{0, bytes}}});
  EXPECT_LE(intervals.size(), 1024);
  std::array<double, 8> bySeat{};
  for (const Interval& interval : intervals) {
    EXPECT_LT(interval.extent.bytes, bytes / 800);
    bySeat[job.seat(job.border(0, interval.where)).inNode] += static_cast<double>(interval.extent.bytes) / bytes;
  }
  for (const double share : bySeat) EXPECT_NEAR(share, 0.125, 0.01);
}

TEST(At16384Ranks, AnAlltoAllvGoesDirectWithoutTheCountsOfAllPairs) {
  const Job job = hugeJob(scheduled("forward"));
  EXPECT_FALSE(needsCountMatrix(job));
  const std::vector<Extent> empty(job.size());
  const Call call{.signature = {alltoAllV, 0, hetcclFloat32}, .sends = empty, .receives = empty};
  EXPECT_EQ(chooseAlgorithm(job, call).name, "window:32");
}

TEST(Schedules, FourDestinationsARoundTake16RoundsAmong64Ranks) {
  EXPECT_EQ(Proof(jobOf("host:64x1", scheduled("window:4")), alltoAll, 100).bounds.rounds, 16);
  EXPECT_EQ(Proof(jobOf("host:64x1", scheduled("block:4")), alltoAll, 100).bounds.rounds, 16);
}

TEST(Schedules, AWideWindowOfLargeBlocksFitsTheBudget) {
  const Proof proof(jobOf("host:64x1", {.alltoall = parseSchedule("linear")}), Collective::alltoAll, 1 << 18);
  EXPECT_EQ(proof.bounds.fanIn, 63);
}

TEST(Schedules, ATuningRuleServesTheSizesNearestToIt) {
  const Job job(parseShorthand("host:4x1"), {},
                {{{1 * KiB, parseSchedule("bruck")}, {1 * MiB, parseSchedule("window:2")}}});
  EXPECT_EQ(Proof(job, alltoAll, 4 * KiB).name, "bruck");
  EXPECT_EQ(Proof(job, alltoAll, 16 * KiB).name, "window:2");
}

TEST(Plans, DoNotGrowWithTheMessage) {
  const Job job = jobOf("cuda:2x4@2x200G,host:2x2");
  for (const Collective collective : {allReduce, reduce, broadcast, reduceScatter, allGather, gather, alltoAll}) {
    EXPECT_EQ(stepsOf(job, collective, size_t{3} << 24, 1), stepsOf(job, collective, size_t{3} << 38, 1));
  }
}

}  // namespace
}  // namespace hetccl
