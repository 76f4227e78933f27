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

TEST(Schedules, FourDestinationsARoundTake16RoundsAmong64Ranks) {
  EXPECT_EQ(Proof(jobOf("host:64x1", scheduled("window:4")), alltoAll, 100).bounds.rounds, 16);
  EXPECT_EQ(Proof(jobOf("host:64x1", scheduled("block:4")), alltoAll, 100).bounds.rounds, 16);
}

TEST(Schedules, ATuningRuleServesTheSizesNearestToIt) {
  const Job job(parseShorthand("host:4x1"), {},
                {{{1 * KiB, parseSchedule("bruck")}, {1 * MiB, parseSchedule("window:2")}}});
  EXPECT_EQ(Proof(job, alltoAll, 4 * KiB).name, "bruck");
  EXPECT_EQ(Proof(job, alltoAll, 16 * KiB).name, "window:2");
}

TEST(Plans, DoNotGrowWithTheMessage) {
  const Job job = jobOf("cuda:2x4@2x200G,host:2x2");
  const auto steps = [&](Collective collective, size_t count) {
    size_t total = 0;
    for (const Loop& loop : chooseAlgorithm(job, {{collective, count, hetcclFloat32}}).planFor(1).loops)
      total += loop.steps.size();
    return total;
  };
  for (const Collective collective : {allReduce, reduce, broadcast, reduceScatter, allGather, gather, alltoAll}) {
    EXPECT_EQ(steps(collective, size_t{3} << 24), steps(collective, size_t{3} << 38));
  }
}

}  // namespace
}  // namespace hetccl
