#include <random>

#include "algorithms/proof.hpp"
#include "plan/traffic.hpp"

namespace hetccl {
namespace {

class Dice {
public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  size_t below(size_t limit) { return engine_() % limit; }
  bool coin() { return below(2) == 0; }
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

private:
  std::mt19937_64 engine_;
};

/// Up to five clusters, with their ranks dealt over hosts at random, and NICs of any number and speed.
Topology randomTopology(Dice& dice) {
  const size_t clusters = 1 + dice.below(5);
  const size_t hosts = 1 + dice.below(dice.coin() ? 4 : 20);
  const size_t ranks = std::max(clusters, hosts) + dice.below(dice.coin() ? 4 : 16);
  Topology topology;
  for (size_t i = 0; i < clusters; ++i) {
    const bool host = dice.below(3) == 0;
    const NativeSupport native =
        host || dice.below(3) == 0 ? NativeSupport{} : NativeSupport{0x3ff, dice.coin() ? 0xfU : ~0U, ~0U};
    topology.clusters.push_back({host ? "host" : "cuda", std::to_string(i), native, host || dice.coin() ? ~0U : 0U});
  }
  for (size_t i = 0; i < hosts; ++i) {
    Host& host = topology.hosts.emplace_back(Host{std::to_string(i), 4});
    for (size_t nics = dice.below(4); nics > 0; --nics) {
      host.nics.push_back(
          {.name = std::to_string(nics), .network = "net", .speed = dice.oneOf({1e7, 1.25e9, 5e9, 25e9})});
    }
  }
  for (size_t i = 0; i < ranks; ++i) {
    RankInfo& rank = topology.ranks.emplace_back();
    rank.host = static_cast<int>(i < hosts ? i : dice.below(hosts));
    rank.cluster = static_cast<int>(i < clusters ? i : dice.below(clusters));
    if (const size_t nics = topology.hosts[rank.host].nics.size(); nics > 0)
      rank.nics = {static_cast<int>(dice.below(nics))};
  }
  return topology;
}

Job randomJob(Dice& dice) {
  Settings settings;
  settings.transports.shm = dice.below(4) != 0;
  settings.reduce = dice.oneOf({ReduceWay::kernel, ReduceWay::border, ReduceWay::host});
  settings.pipeline = dice.below(4) != 0;
  settings.bufferSize = dice.oneOf({2 * MiB, 5 * MiB, 64 * MiB});
  settings.alltoall = parseSchedule(dice.oneOf({"auto", "auto", "linear", "pairwise", "window:3", "same-order:2",
                                                "block:3", "block:40", "bruck", "forward", "aggregate"}));
  return {randomTopology(dice), settings};
}

std::vector<Extent> endToEnd(const std::vector<size_t>& sizes) {
  std::vector<Extent> extents;
  extents.reserve(sizes.size());
  for (const size_t bytes : sizes) extents.push_back({extents.empty() ? 0 : extents.back().end(), bytes});
  return extents;
}

std::vector<Call> randomCalls(Dice& dice, const Job& job, Collective collective) {
  const size_t size = job.size();
  const auto type = static_cast<hetcclDataType_t>(dice.below(hetcclNumTypes));
  const size_t most = dice.oneOf<size_t>({2, 100, 5000, 100'000});
  const auto sizes = [&](size_t number) {
    std::vector<size_t> bytes(number);
    for (size_t& each : bytes) each = dice.below(4) == 0 ? 0 : dice.below(most) * sizeOf(type);
    return bytes;
  };
  Call call{{collective, 0, type}};
  if (collective == Collective::alltoAllV) {
    const std::vector<size_t> matrix = sizes(size * size);
    std::vector<Call> calls(size, call);
    for (size_t rank = 0; rank < size; ++rank) {
      std::vector<size_t> row(size), column(size);
      for (size_t other = 0; other < size; ++other) {
        row[other] = matrix[rank * size + other];
        column[other] = matrix[other * size + rank];
      }
      calls[rank].sends = endToEnd(row);
      calls[rank].receives = endToEnd(column);
      if (needsCountMatrix(job)) calls[rank].matrix = matrix;
    }
    return calls;
  }
  const auto op = static_cast<hetcclRedOp_t>(call.reduces() ? dice.below(hetcclNumOps + 1) : 0);
  call.signature = {collective, collective == Collective::barrier ? 0 : dice.below(most), type, op,
                    static_cast<Rank>(dice.below(size))};
  if (collective == Collective::reduceScatterV || collective == Collective::allGatherV)
    call.shares = endToEnd(sizes(size));
  return {call};
}

TEST(RandomJobs, EveryPlanIsRightAndSendsTheLeastBetweenClusters) {
  for (unsigned seed = 0; seed < 250 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    const Job job = randomJob(dice);
    for (int kind = 0; kind <= static_cast<int>(Collective::barrier); ++kind) {
      const auto collective = static_cast<Collective>(kind);
      const bool personal = collective == Collective::alltoAll || collective == Collective::alltoAllV;
      const Proof proof(job, randomCalls(dice, job, collective), !personal && dice.coin());
      // Bruck, and relays that share a host with another vendor, trade bytes for fewer messages.
      if (collective == Collective::alltoAllV || (personal && (needsCountMatrix(job) || proof.name == "bruck")))
        continue;
      EXPECT_EQ(proof.bytes([&](Rank from, Rank to) { return job.clusterOf(from) != job.clusterOf(to); }),
                leastBetweenClusters(job, proof.calls))
          << proof.calls[0].signature.name();
    }
  }
}

TEST(UnequalClusters, AShortChainOfHostsIsLoadedEvenly) {
  Topology topology = parseShorthand("host/a:4x1@1G,host/b:1@1G");
  for (const Rank rank : {1, 2, 3}) topology.hosts[rank].nics[0].network = "inside";
  const Job job(topology, {});
  const Proof proof(job, Collective::allReduce, 3 << 20);
  for (const Rank rank : {1, 2, 3}) {
    EXPECT_EQ(proof.bytes([&](Rank from, Rank) { return from == rank; }), proof.calls[0].bytes() / 3 * 5);
  }
}

TEST(UnequalClusters, EveryBorderRankCarriesAShareInProportionToItsSpeed) {
  for (const bool native : {false, true}) {
    Topology topology = jobOf("cuda:3x1@100G,hip:2x2@1x100G").topology();
    topology.hosts[0].nics[0].speed *= 4;
    topology.ranks[2].nics.clear();
    const Job job(topology, {.native = native});
    const std::vector<double> shares{0.8, 0.2, 0, 0.25, 0.25, 0.25, 0.25};
    for (const Collective collective :
         {Collective::allReduce, Collective::reduce, Collective::broadcast, Collective::reduceScatter,
          Collective::allGather, Collective::gather, Collective::scatter, Collective::alltoAll}) {
      const Proof proof(job, collective, 1 << 18);
      const auto crosses = [&](Rank from, Rank to) { return job.clusterOf(from) != job.clusterOf(to); };
      const auto all = static_cast<double>(proof.bytes(crosses));
      for (Rank rank = 0; rank < job.size(); ++rank) {
        const size_t own =
            proof.bytes([&](Rank from, Rank to) { return crosses(from, to) && (from == rank || to == rank); });
        EXPECT_NEAR(static_cast<double>(own) / all, shares[rank], 0.002)
            << proof.calls[0].signature.name() << ", rank " << rank;
      }
    }
  }
}

}  // namespace
}  // namespace hetccl
