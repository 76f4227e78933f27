#include "plan/staging.hpp"

#include <gmock/gmock.h>

#include "plan/signature.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

TEST(Staging, AllPartsTogetherStayWithinTheBudget) {
  for (const char* layout : {"host:2", "cuda:8", "cuda:2x8,hip:1x4", "host:1024x1", "cuda:64x8", "host:8"}) {
    const Topology topology = parseShorthand(layout);
    const auto neighbours = std::ranges::count(topology.ranks, 0, &RankInfo::host) - 1;
    for (const size_t budget : {16 * MiB, 64 * MiB, 1000 * MiB + 1}) {
      const Staging parts = divideBudget(topology, {.bufferSize = budget});
      const size_t network = 2 * parts.pool + parts.pairPool + parts.eager;
      EXPECT_LE(neighbours * (parts.ring + parts.pairRing + 2 * Staging::shuttles * parts.shuttle) + network +
                    parts.scratch + parts.chunk,
                budget)
          << layout;
    }
  }
}

TEST(Staging, ABudgetThatIsTooSmallIsNamed) {
  EXPECT_THAT([] { divideBudget(parseShorthand("host:64"), {.bufferSize = 256 * KiB}); },
              testing::ThrowsMessage<Error>(testing::ContainsRegex("HETCCL_BUFFER_SIZE.*; 1M would do")));
  EXPECT_NO_THROW(divideBudget(parseShorthand("cuda:2048x8"), {}));
}

TEST(Signature, AMismatchNamesBothRanksTheFieldAndBothValues) {
  Topology topology = parseShorthand("cuda:1,hip:1");
  topology.hosts[0].name = "node-a";
  topology.hosts[1].name = "node-b";
  const Signature ours = Signature(Collective::allReduce, 2048, hetcclFloat32).numbered(41);
  EXPECT_STREQ(
      mismatch(topology, 0, ours, 1, ours.withCount(1024)).what(),
      "allreduce #41: rank 1 (node-b, hip:0) passed count 1024, but rank 0 (node-a, cuda:0) passed count 2048");
}

TEST(Signature, APeersArbitraryBitsAreDescribed) {
  const Signature ours(Collective::allReduce, 1, hetcclFloat32);
  for (const uint64_t call : {0xffULL, 0xff00ULL, 0xff0700ULL}) {
    const auto theirs = std::bit_cast<Signature>(std::array<uint64_t, 2>{1 << 16, call});
    EXPECT_THAT(mismatch(parseShorthand("host:2"), 0, ours, 1, theirs).what(), testing::HasSubstr("unknown"));
  }
}

}  // namespace
}  // namespace hetccl
