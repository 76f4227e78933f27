#include "device/host_reduce.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "device/reference.hpp"

namespace hetccl {
namespace {

using Octets = std::vector<uint8_t>;
constexpr std::array reducingOps = {hetcclSum, hetcclProd, hetcclMax, hetcclMin};

/// A third of the bytes are extreme ones, which make zeros, subnormals, infinities, NaNs and ties.
Octets awkwardBytes(std::mt19937_64& random, size_t count) {
  constexpr std::array<uint8_t, 6> extremes = {0, 0, 0x80, 0x7f, 0xff, 0x3f};
  Octets bytes(count);
  for (uint8_t& byte : bytes) byte = random() % 3 ? random() : extremes[random() % extremes.size()];
  return bytes;
}

/// Every instruction set must give the reference's result, and the same bits as the others.
void expectRight(hetcclWork work, std::vector<const void*> inputs) {
  Octets result(work.count * sizeOf(work.type));
  Octets first;
  void* output = result.data();
  work.inputs = inputs.data();
  work.inputCount = inputs.size();
  work.outputs = &output;
  work.outputCount = 1;
  for (const HostKernels* kernels : supportedHostKernels()) {
    SCOPED_TRACE(fmt::format("{}: {} of {} x {}, divisor {}, scaled input {}", kernels->name, opNames[work.op],
                             inputs.size(), dataTypes[work.type].name, work.divisor, work.scaledInput));
    std::ranges::fill(result, 0x55);
    kernels->reducers[work.type][work.op](work, -1);
    if (first.empty()) {
      ASSERT_EQ(reference::firstWrong(work, output), work.count);
      first = result;
    }
    ASSERT_TRUE(result == first);
  }
}

TEST(HostReduce, TheReferenceKnowsTheGreatestNumbers) {
  for (const auto& [type, code, value] :
       {std::tuple(hetcclFloat16, 0x7bff, 65504.0), std::tuple(hetcclBfloat16, 0x7f7f, 0x1.fep127),
        std::tuple(hetcclFloat8e4m3, 0x7e, 448.0), std::tuple(hetcclFloat8e5m2, 0x7b, 57344.0),
        std::tuple(hetcclFloat8e4m3Fnuz, 0x7f, 240.0), std::tuple(hetcclFloat8e5m2Fnuz, 0x7f, 57344.0)}) {
    reference::withFormat(type,
                          [code = code, value = value](const auto& format) { EXPECT_EQ(format.decode(code), value); });
  }
}

TEST(HostReduce, EveryPairOfBytesIsRight) {
  Octets left(256 * 256), right(left.size());
  for (size_t pair = 0; pair < left.size(); ++pair) left[pair] = pair / 256, right[pair] = pair % 256;
  for (int type = 0; type < hetcclNumTypes; ++type) {
    if (dataTypes[type].size != 1) continue;
    hetcclWork work{.count = left.size(), .type = hetcclDataType_t(type), .scaledInput = -1};
    for (const hetcclRedOp_t op : reducingOps) {
      work.op = op;
      expectRight(work, {left.data(), right.data()});
    }
    work.op = hetcclSum;
    for (const int divisor : {2, 3, 300}) {
      work.divisor = divisor;
      expectRight(work, {left.data(), right.data()});
    }
  }
}

TEST(HostReduce, EverySixteenBitFloatMeetsTheExtremes) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const hetcclDataType_t type : {hetcclFloat16, hetcclBfloat16}) {
    for (const uint16_t other : {0, 1, 0x8000, 0x3800, 0x3f00, 0x4c00, 0x7bff, 0x7c00, 0x7f7f, 0xff80, 0x7fff}) {
      const std::vector same(all.size(), other);
      for (const hetcclRedOp_t op : reducingOps)
        expectRight({.count = all.size(), .type = type, .op = op, .scaledInput = -1}, {all.data(), same.data()});
    }
  }
}

TEST(HostReduce, RandomWorkIsRight) {
  std::mt19937_64 random(1);
  const Octets pool = awkwardBytes(random, 64 * KiB);
  const auto somewhere = [&] { return &pool[random() % (60 * KiB)]; };
  for (int trial = 0; trial < 6000 && !HasFailure(); ++trial) {
    std::vector<const void*> inputs(1 + random() % (trial % 10 ? 4 : HETCCL_MAX_OPERANDS));
    std::ranges::generate(inputs, somewhere);
    expectRight({.count = 1 + random() % 200,
                 .type = hetcclDataType_t(random() % hetcclNumTypes),
                 .op = reducingOps[random() % 4],
                 .divisor = random() % 2 ? 1 : int(random() % (trial % 2 ? 10 : maxRanks)),
                 .scaledInput = random() % 2 ? -1 : int(random() % inputs.size()),
                 .scalar = random(),
                 .deviceScalar = random() % 2 ? somewhere() : nullptr},
                inputs);
  }
}

TEST(HostReduce, OutputsGetTheSameBitsAtAnyPlaceAndNothingElseIsWritten) {
  constexpr size_t stride = 2 * KiB;
  std::mt19937_64 random(2);
  const Octets before = awkwardBytes(random, 5 * stride);
  for (int trial = 0; trial < 6000; ++trial) {
    const HostKernels& kernels = *supportedHostKernels()[trial % supportedHostKernels().size()];
    hetcclWork work{.inputCount = 2 + trial % 2,
                    .outputCount = int(1 + random() % 3),
                    .count = random() % 200,
                    .type = hetcclDataType_t(random() % hetcclNumTypes),
                    .op = reducingOps[random() % 4],
                    .scaledInput = -1};
    const size_t size = sizeOf(work.type);
    Octets memory = before;
    std::array<void*, 5> places{};
    for (size_t place = 0; place < 5; ++place)
      places[place] = &memory[place * stride + random() % 32 * (random() % 4 ? size : 1)];
    work.inputs = places.data();
    void* const* outputs = &places[random() % 3];

    Octets result(work.count * size);
    for (size_t at = 0; at < result.size(); at += size) {
      const auto element = [&](int place) { return static_cast<uint8_t*>(places[place]) + at; };
      const void* inputs[] = {element(0), element(1), element(2)};
      void* output = &result[at];
      kernels.reducers[work.type][work.op]({inputs, &output, work.inputCount, 1, 1, work.type, work.op, 1, -1}, -1);
    }
    Octets expected = before;
    for (void* output : std::span(outputs, work.outputCount))
      std::ranges::copy(result, expected.begin() + (static_cast<uint8_t*>(output) - memory.data()));

    work.outputs = outputs;
    kernels.reducers[work.type][work.op](work, int(random() % (work.outputCount + 1)) - 1);
    ASSERT_TRUE(memory == expected) << kernels.name << ", trial " << trial;
  }
}

TEST(HostReduce, StreamingCopiesAreExactAtAnyAlignment) {
  std::mt19937_64 random(3);
  const Octets source = awkwardBytes(random, KiB);
  for (const HostKernels* kernels : supportedHostKernels()) {
    for (int trial = 0; trial < 2000; ++trial) {
      const size_t from = random() % 64, to = random() % 64, bytes = random() % 400;
      Octets target(KiB), expected(KiB);
      std::copy_n(&source[from], bytes, &expected[to]);
      kernels->copyStreaming(&target[to], &source[from], bytes);
      ASSERT_TRUE(target == expected) << kernels->name << ": " << bytes << " bytes to " << to;
    }
  }
}

}  // namespace
}  // namespace hetccl
