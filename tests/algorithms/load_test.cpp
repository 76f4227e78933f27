// The bounds that stand in for counting every transfer.

#include <random>

#include "algorithms/proof.hpp"
#include "algorithms/tree_load.hpp"

namespace hetccl {
namespace {

/// Up to three clusters, each of two kinds of hosts.
Job jobOfMixedHosts(std::mt19937& random, size_t mostHosts, size_t mostRanks, Settings settings) {
  std::string layout;
  for (size_t part = 0, parts = 1 + random() % 6; part < parts; ++part) {
    const size_t hosts = 1 + random() % mostHosts;
    const size_t ranks = 1 + random() % (random() % 2 == 0 ? 3 : mostRanks);
    layout += fmt::format("{}cuda/{}:{}x{}@1x100G", part == 0 ? "" : ",", part / 2, hosts, ranks);
  }
  settings.transports.shm = random() % 3 != 0;
  return jobOf(layout, settings);
}

void expectCovers(const Load& bound, const Load& count) {
  for (const auto use : {&Load::ring, &Load::pool, &Load::scratch}) {
    EXPECT_GE((bound.*use).bytes, (count.*use).bytes);
    EXPECT_GE((bound.*use).messages, (count.*use).messages);
  }
  EXPECT_GE(bound.hops, count.hops);
}

TEST(TreeLoad, TheBoundIsNeverBelowTheCount) {
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    const Job job = jobOfMixedHosts(random, seed % 2 == 0 ? 3 : 20, 20, {});
    const size_t ways = 1 + random() % 3;
    TreeStyle style{static_cast<TreeStyle::Aim>(random() % 3), (ways & 1) != 0, (ways & 2) != 0};
    while (style.inside.size() < job.sites().size()) {
      style.inside.push_back(random() % 4 == 0 ? TreeStyle::Inside::native : TreeStyle::Inside::ours);
    }
    std::vector<Interval> intervals(1 + random() % 30);
    const size_t roots = 1 + random() % job.size();
    for (Interval& interval : intervals) {
      interval = {{0, 1 + random() % 1000},
                  static_cast<Rank>(random() % roots),
                  static_cast<double>(random() % 100) / 100,
                  static_cast<int>(random() % (1 + seed % 3))};
    }
    expectCovers(boundTreeLoad(job, style, intervals), countTreeLoad(job, style, intervals));
  }
}

TEST(TreeLoad, TheBoundIsCloseWhereAllRanksOfEqualHostsAreRoots) {
  const Job job = jobOf("host:21x8");
  const TreeStyle style{TreeStyle::Aim::spreadRoots, true, false, {TreeStyle::Inside::ours}};
  const std::vector<Interval> intervals = intervalsOfShares(job, {{Collective::reduceScatter, 100, hetcclFloat32}});
  const Load bound = boundTreeLoad(job, style, intervals);
  const Load count = countTreeLoad(job, style, intervals);
  EXPECT_EQ(bound.ring.bytes, count.ring.bytes);
  EXPECT_LT(bound.pool.bytes, 2 * count.pool.bytes);
  EXPECT_EQ(bound.hops, count.hops);
}

TEST(RelayedLoad, FourRoundsFitTheRingsAndPoolsOfAnyHosts) {
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    const Settings settings{.alltoall = parseSchedule(seed % 2 == 0 ? "forward" : "aggregate"), .bufferSize = 4 * MiB};
    const Job job = seed % 4 < 2 ? jobOfMixedHosts(random, 8, 4, settings) : jobOfMixedHosts(random, 1, 40, settings);
    if (job.size() == 1) continue;
    const Proof proof(job, Collective::alltoAll, 2000);

    std::vector<Tally> loops(proof.plans[0].loops.size(), Tally(job));
    for (Rank rank = 0; rank < job.size(); ++rank) {
      for (size_t loop = 0; loop < loops.size(); ++loop) {
        for (const Step& step : proof.plans[rank].loops.at(loop).steps) {
          if (step.bytes > 0 && step.sends()) loops[loop].transfer(rank, step.outputs[0].peer, step.chunk);
        }
      }
    }
    for (const Tally& loop : loops) {
      EXPECT_LE(4 * loop.load().ring.messages, Staging::ringMessages);
      EXPECT_LE(4 * loop.load().ring.bytes, job.staging().ring);
      EXPECT_LE(4 * loop.load().pool.bytes, job.staging().pool);
    }
  }
}

TEST(RelayedLoad, HostsMayHaveMoreRanksThanARoundHasMessages) {
  EXPECT_EQ(Proof(jobOf("host:2x130", {.alltoall = parseSchedule("forward")}), Collective::alltoAll, 1).name,
            "forward");
}

}  // namespace
}  // namespace hetccl
