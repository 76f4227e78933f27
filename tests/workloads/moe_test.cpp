#include <hetccl/moe.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "workloads/support.hpp"

namespace hetccl::test {
namespace {

using Moe = std::unique_ptr<hetcclMoe, decltype(&hetcclMoeDestroy)>;
using Route = std::unique_ptr<hetcclMoeRoute, decltype(&hetcclMoeRouteDestroy)>;

constexpr int topK = 3;
constexpr size_t mostTokens = 12;

int expertsOf(int rank) { return (rank + 2) % 4; }

hetcclMoeConfig_t configFor(const Communicator& comm, size_t hidden, size_t capacity = 0) {
  const size_t rowBytes = hidden * sizeof(float);
  return {sizeof(hetcclMoeConfig_t),
          expertsOf(comm.rank()),
          topK,
          rowBytes,
          capacity > 0 ? mostTokens : 0,
          capacity,
          rowBytes * 80};
}

Moe makeMoe(const Communicator& comm, const hetcclMoeConfig_t& config) {
  hetcclMoe_t moe = nullptr;
  comm.check(hetcclMoeCreate(&moe, &config, comm.get()));
  return {moe, hetcclMoeDestroy};
}

Route makeRoute(const Communicator& comm, const Moe& moe, const Array<int32_t>& choices, const Array<float>& weights,
                size_t tokens, hetcclStream_t stream = nullptr) {
  hetcclMoeRoute_t route = nullptr;
  comm.check(hetcclMoeRouteCreate(&route, choices.data(), weights.data(), tokens, moe.get(), stream));
  return {route, hetcclMoeRouteDestroy};
}

/// One rank's tokens. Values are small integers, so that every order of adding gives the same sum.
struct Batch {
  std::vector<int32_t> choices;
  std::vector<float> weights;
  std::vector<float> values;

  size_t tokens() const { return choices.size() / topK; }
};

std::vector<Batch> randomBatches(int ranks, size_t hidden, int seed, bool full = false) {
  Random random(seed);
  int experts = 0;
  for (int rank = 0; rank < ranks; ++rank) experts += expertsOf(rank);
  std::vector<Batch> batches(ranks);
  for (Batch& batch : batches) {
    const size_t tokens = full ? mostTokens : seed == 0 || random() % 4 == 0 ? 0 : random() % (mostTokens + 1);
    for (size_t i = 0; i < tokens * topK; ++i) {
      batch.choices.push_back(static_cast<int>(random() % (experts + 1)) - 1);
      batch.weights.push_back(static_cast<float>(random() % 5));
    }
    for (size_t i = 0; i < tokens * hidden; ++i) batch.values.push_back(static_cast<float>(random() % 100));
  }
  return batches;
}

/// What a rank must get, worked out entry by entry. Rows that nothing may write stay -1.
struct Expected {
  Expected(const std::vector<Batch>& batches, int rank, size_t hidden, size_t capacity) {
    int first = 0;
    for (int before = 0; before < rank; ++before) first += expertsOf(before);
    for (int expert = first; expert < first + expertsOf(rank); ++expert) {
      counts.push_back(0);
      for (const Batch& batch : batches) {
        for (size_t entry = 0; entry < batch.choices.size(); ++entry) {
          if (batch.choices[entry] != expert) continue;
          ++counts.back();
          weights.push_back(batch.weights[entry]);
          choices.push_back(static_cast<int32_t>(entry % topK));
          std::copy_n(&batch.values[entry / topK * hidden], hidden, std::back_inserter(rows));
        }
      }
      const size_t size = std::max(weights.size(), counts.size() * capacity);
      weights.resize(size, -1);
      choices.resize(size, -1);
      rows.resize(size * hidden, -1);
    }
  }

  std::vector<int32_t> counts;
  std::vector<float> weights;
  std::vector<int32_t> choices;
  std::vector<float> rows;
};

std::vector<float> combined(const Batch& batch, size_t hidden, bool weighted) {
  std::vector<float> sums(batch.values.size());
  for (size_t entry = 0; entry < batch.choices.size(); ++entry) {
    const float weight = batch.choices[entry] < 0 ? 0 : weighted ? batch.weights[entry] : 1;
    for (size_t i = entry / topK * hidden; i < (entry / topK + 1) * hidden; ++i) sums[i] += weight * batch.values[i];
  }
  return sums;
}

void matchReference(Communicator& comm, size_t capacity) {
  constexpr size_t hidden = 37;
  Arena arena(comm, 1 << 20);
  const Moe moe = makeMoe(comm, configFor(comm, hidden, capacity));
  for (int seed = 0; seed < 4; ++seed) {
    arena.reset();
    const auto batches = randomBatches(comm.size(), hidden, seed);
    const Batch& own = batches[comm.rank()];
    const Expected expected(batches, comm.rank(), hidden, capacity);
    const Route route = makeRoute(comm, moe, {comm, arena, own.choices}, {comm, arena, own.weights}, own.tokens());
    hetcclMoeRouteInfo_t info{};
    comm.check(hetcclMoeRouteInfo(route.get(), &info));
    ASSERT_EQ(info.rows, expected.weights.size());

    const Array counts(comm, arena, std::vector<int32_t>(expected.counts.size(), -1));
    const Array weights(comm, arena, std::vector<float>(info.rows, -1));
    const Array choices(comm, arena, std::vector<int32_t>(info.rows, -1));
    const Array rows(comm, arena, std::vector<float>(info.rows * hidden, -1));
    const Array tokens(comm, arena, own.values);
    comm.check(hetcclMoeRouteDescribe(route.get(), counts.data(), weights.data(), choices.data(), nullptr));
    comm.check(hetcclMoeDispatch(tokens.data(), rows.data(), hidden * sizeof(float), route.get(), nullptr));
    EXPECT_EQ(counts.read(), expected.counts);
    EXPECT_EQ(weights.read(), expected.weights);
    EXPECT_EQ(choices.read(), expected.choices);
    EXPECT_EQ(rows.read(), expected.rows);
    for (const int weighted : {0, 1}) {
      comm.check(hetcclMoeCombine(rows.data(), tokens.data(), hidden, hetcclFloat32, weighted, route.get(), nullptr));
      EXPECT_EQ(tokens.read(), combined(own, hidden, weighted != 0));
    }
  }
}

constexpr std::array moeLayouts = {"host",
                                   "host host host",
                                   "host@a host@b host@a host@b",
                                   "host@a host@b host@b host@b host@c",
                                   "mock:0 mock:6",
                                   "mock:1@a host@a opencl@b mock:3@b",
                                   "mock:4@a mock:7@b host@b"};

TEST(Moe, ExactSizesMatchTheReference) {
  for (const char* layout : moeLayouts) mixedJob(layout).onThreads([](Communicator& comm) { matchReference(comm, 0); });
}

TEST(Moe, FixedSizesMatchTheReference) {
  for (const char* layout : moeLayouts)
    mixedJob(layout).onThreads([](Communicator& comm) { matchReference(comm, 40); });
}

TEST_F(CudaWorkloads, ExpertsMatchTheReference) {
  Job("cuda/a@x host@x cuda/b@y").onProcesses([](Communicator& comm) {
    for (const size_t capacity : {0, 40}) matchReference(comm, capacity);
  });
}

TEST(Moe, ATokenCrossesOnceToEachHostThatWantsIt) {
  mixedJob("host@a host@a host@b host@b").onThreads([](Communicator& comm) {
    constexpr size_t hidden = 4096;
    Arena arena(comm, 4 << 20);
    const Moe moe = makeMoe(comm, configFor(comm, hidden));
    Batch own = randomBatches(comm.size(), hidden, 1, true)[comm.rank()];
    const int firstOfB = expertsOf(0) + expertsOf(1);
    size_t wanted = 0;
    for (size_t token = 0; token < own.tokens(); ++token) {
      wanted += std::ranges::any_of(std::span(own.choices).subspan(token * topK, topK), [&](int expert) {
        return expert >= 0 && (expert >= firstOfB) != (comm.rank() >= 2);
      });
    }
    const Route route = makeRoute(comm, moe, {comm, arena, own.choices}, {comm, arena, own.weights}, own.tokens());
    hetcclMoeRouteInfo_t info{};
    comm.check(hetcclMoeRouteInfo(route.get(), &info));
    EXPECT_EQ(info.crossings, wanted);

    const auto overTcp = [&] {
      const char* json = nullptr;
      comm.check(hetcclCommReport(comm.get(), "counters", &json));
      return nlohmann::json::parse(json).at("tcpBytes").get<int>();
    };
    const Array rows(comm, arena, std::vector<float>(info.rows * hidden));
    const int before = overTcp();
    comm.check(hetcclMoeDispatch(own.values.data(), rows.data(), hidden * sizeof(float), route.get(), nullptr));
    comm.check(hetcclMoeCombine(rows.data(), own.values.data(), hidden, hetcclFloat32, 1, route.get(), nullptr));
    const int bytes = sumOver(comm, overTcp() - before);
    // There and back.
    EXPECT_EQ(bytes, 2 * sumOver(comm, static_cast<int>(wanted)) * hidden * sizeof(float));
  });
}

TEST(Moe, AGraphReplaysWithNewChoices) {
  mixedJob("mock:1@a mock:7@a mock:13@b").onThreads([](Communicator& comm) {
    constexpr size_t hidden = 8;
    constexpr size_t capacity = 40;
    Arena arena(comm, 1 << 20);
    const Stream stream(comm);
    const Moe moe = makeMoe(comm, configFor(comm, hidden, capacity));
    const Array choices(comm, arena, std::vector<int32_t>(mostTokens * topK));
    const Array weights(comm, arena, std::vector<float>(mostTokens * topK));
    const Array tokens(comm, arena, std::vector<float>(mostTokens * hidden));
    const Array rows(comm, arena, std::vector<float>(expertsOf(comm.rank()) * capacity * hidden));
    mock::beginCapture(stream.get());
    const Route route = makeRoute(comm, moe, choices, weights, mostTokens, stream.get());
    comm.check(hetcclMoeDispatch(tokens.data(), rows.data(), hidden * sizeof(float), route.get(), stream.get()));
    comm.check(hetcclMoeCombine(rows.data(), tokens.data(), hidden, hetcclFloat32, 1, route.get(), stream.get()));
    mock::Graph* graph = mock::endCapture(stream.get());
    for (int seed = 1; seed < 4; ++seed) {
      const Batch own = randomBatches(comm.size(), hidden, seed, true)[comm.rank()];
      choices.write(own.choices);
      weights.write(own.weights);
      tokens.write(own.values);
      mock::replay(graph, stream.get());
      comm.synchronize(stream.get());
      EXPECT_EQ(tokens.read(), combined(own, hidden, true));
    }
    mock::destroy(graph);
  });
}

/// Every token makes the same choice.
void expectRouteFailure(const char* layout, size_t capacity, int32_t expert, size_t tokens, const char* words,
                        bool dispatches = true) {
  mixedJob(layout).onThreads([&](Communicator& comm) {
    Arena arena(comm, 1 << 20);
    const Moe moe = makeMoe(comm, configFor(comm, 1, capacity));
    const Array choices(comm, arena, std::vector<int32_t>(tokens * topK, expert));
    const Array values(comm, arena, std::vector<float>(tokens * topK));
    const Array rows(comm, arena, std::vector<float>(1000));
    const auto layer = [&] {
      sumOver(comm, 0);  // So that no rank fails while another still fills its arrays.
      const Route route = makeRoute(comm, moe, choices, values, tokens);
      if (dispatches) comm.check(hetcclMoeDispatch(values.data(), rows.data(), sizeof(float), route.get(), nullptr));
      comm.check(hetcclMoeCombine(rows.data(), values.data(), 1, hetcclFloat32, 0, route.get(), nullptr));
      comm.synchronize();
    };
    EXPECT_THAT(errorOf(layer), HasSubstr(words)) << layout;
    hetcclStreamSynchronize(comm.get(), nullptr);
  });
}

TEST(Moe, OverflowAndUnknownExpertsFailEveryRank) {
  for (const char* layout : {"host host", "mock:1 mock:7"}) {
    expectRouteFailure(layout, 5, 0, 2, "capacity");
    for (int run = 0; run < 10; ++run) expectRouteFailure(layout, 5, 0, 2, "capacity", /*dispatches=*/false);
    expectRouteFailure(layout, 50, 99, 2, "chose");
    expectRouteFailure(layout, 0, -2, 2, "chose expert -2");
    expectRouteFailure(layout, 500, 0, mostTokens + 1, "13 tokens");
  }
}

TEST(Moe, ConfigsThatDifferOrMakeNoSenseAreRefused) {
  mixedJob("host host").onThreads([](Communicator& comm) {
    const auto refusal = [&](const std::function<void(hetcclMoeConfig_t&)>& change) {
      hetcclMoeConfig_t config = configFor(comm, 8);
      change(config);
      return errorOf([&] { makeMoe(comm, config); });
    };
    EXPECT_THAT(refusal([&](auto& config) { config.topK += comm.rank(); }), HasSubstr("rank 1 passed topK 4"));
    EXPECT_THAT(refusal([&](auto& config) { config.experts = -comm.rank(); }), HasSubstr("experts on rank 1 is -1"));
    EXPECT_THAT(refusal([](auto& config) { config.maxTokens = 4; }), HasSubstr("capacity"));
    EXPECT_THAT(refusal([](auto& config) { config.bufferBytes = 1; }), HasSubstr("bufferBytes"));
  });
}

}  // namespace
}  // namespace hetccl::test
