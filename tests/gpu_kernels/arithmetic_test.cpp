// The kernels' arithmetic and indexing, run on the host against the host's own reductions. It needs no CUDA.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "base/types.hpp"
#include "device/host_reduce.hpp"
#include "gpu/work.hpp"

namespace hetccl::gpu {
namespace {

using Bytes = std::vector<uint8_t>;

bool isNanBits(hetcclDataType_t type, uint64_t bits) {
  switch (type) {
    case hetcclFloat16: return (bits & 0x7fff) > 0x7c00;
    case hetcclBfloat16: return (bits & 0x7fff) > 0x7f80;
    case hetcclFloat32: return (bits & 0x7fffffff) > 0x7f800000;
    case hetcclFloat64: return (bits << 1 >> 1) > 0x7ff0000000000000;
    case hetcclFloat8e4m3: return (bits & 0x7f) == 0x7f;
    case hetcclFloat8e5m2: return (bits & 0x7f) > 0x7c;
    case hetcclFloat8e4m3Fnuz:
    case hetcclFloat8e5m2Fnuz: return bits == 0x80;
    default: return false;
  }
}

/// Its first output is its first input. Each operand starts `skew` bytes into its buffer, and has a guard after it.
struct Trial {
  std::vector<Bytes> buffers;
  std::vector<size_t> skews;
  hetcclWork work;  ///< Without its operands.

  std::vector<void*> operands() {
    std::vector<void*> all(buffers.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = buffers[i].data() + skews[i];
    all.insert(all.begin() + work.inputCount, all[0]);
    return all;
  }
};

void expectSameBits(Trial onHost, unsigned threads) {
  Trial onDevice = onHost;
  hetcclWork work = onHost.work;
  const std::vector<void*> hostOperands = onHost.operands();
  work.inputs = hostOperands.data();
  work.outputs = hostOperands.data() + work.inputCount;
  hostReducer(work.type, work.op)(work, -1);

  const size_t size = sizeOf(work.type);
  Work ours{work.count * size, work.scalar,      work.deviceScalar, work.type,       work.op,
            work.divisor,      work.scaledInput, work.inputCount,   work.outputCount};
  const std::vector<void*> operands = onDevice.operands();
  std::transform(operands.begin(), operands.end(), ours.operands, [](void* at) { return static_cast<uint8_t*>(at); });
  for (unsigned thread = threads; thread-- > 0;) perform(ours, thread, threads);

  // Any NaN equals any NaN.
  for (size_t output = work.inputCount; output < operands.size(); ++output) {
    for (size_t at = 0; at < ours.bytes; at += size) {
      uint64_t expected = 0;
      uint64_t got = 0;
      std::memcpy(&expected, static_cast<uint8_t*>(hostOperands[output]) + at, size);
      std::memcpy(&got, ours.operands[output] + at, size);
      if (isNanBits(work.type, expected) && isNanBits(work.type, got)) {
        std::memcpy(ours.operands[output] + at, &expected, size);
      } else if (got != expected) {
        FAIL() << dataTypes[work.type].name << " " << opNames[work.op] << " element " << at / size << ": " << std::hex
               << got << ", not " << expected;
      }
    }
  }
  ASSERT_TRUE(onDevice.buffers == onHost.buffers) << "bytes outside the outputs have changed";
}

TEST(GpuArithmetic, RandomWorkHasTheHostsBits) {
  std::mt19937_64 random(1);
  // Bytes of zeros, ones, subnormals, infinities and NaNs.
  constexpr uint8_t special[] = {0x00, 0x00, 0x80, 0x01, 0x7f, 0xff, 0x7c, 0x7b, 0x3f, 0x3c, 0xf0};
  for (int round = 0; round < 6000 && !HasFailure(); ++round) {
    const uint64_t deviceScalar = random();
    Trial trial;
    hetcclWork& work = trial.work = {.type = static_cast<hetcclDataType_t>(round % hetcclNumTypes)};
    work.op = static_cast<hetcclRedOp_t>(random() % 4);
    work.inputCount = 1 + random() % (round % 50 == 0 ? HETCCL_MAX_OPERANDS : 4);
    work.outputCount = 1 + random() % 3;
    work.count = random() % 150;
    work.divisor = random() % 3 == 0 ? 2 + random() % 400 : 1;
    work.scaledInput = random() % 3 == 0 ? static_cast<int>(random() % work.inputCount) : -1;
    work.scalar = random();
    work.deviceScalar = random() % 2 == 0 ? &deviceScalar : nullptr;
    const bool specials = random() % 2 == 0;
    for (int i = 0; i < work.inputCount + work.outputCount - 1; ++i) {
      trial.skews.push_back(random() % 2 == 0 ? 0 : random() % 16);
      for (uint8_t& byte : trial.buffers.emplace_back(work.count * sizeOf(work.type) + 32)) {
        byte = specials ? special[random() % std::size(special)] : random();
      }
    }
    expectSameBits(trial, 1 + random() % 9);
  }
}

TEST(GpuArithmetic, EveryPairOfBytesAndEvery16BitValueHasTheHostsBits) {
  constexpr size_t count = 1 << 16;
  for (int type = 0; type < hetcclNumTypes; ++type) {
    const size_t size = dataTypes[type].size;
    if (size > 2) continue;
    std::vector<Bytes> inputs(2, Bytes(count * size));
    for (size_t i = 0; i < count; ++i) {
      const size_t other = size == 1 ? i >> 8 : i * 40503 >> 3;
      std::memcpy(&inputs[0][i * size], &i, size);
      std::memcpy(&inputs[1][i * size], &other, size);
    }
    for (int op = 0; op < 4; ++op) {
      for (const int divisor : {1, 3}) {
        const hetcclWork work{
            nullptr, nullptr, 2, 1, count, static_cast<hetcclDataType_t>(type), static_cast<hetcclRedOp_t>(op),
            divisor, -1};
        expectSameBits({inputs, {0, 0}, work}, 64);
      }
    }
  }
}

TEST(GpuArithmetic, ACopyMovesExactlyItsBytesAtAnyAlignment) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const size_t bytes = random() % 900;
    const size_t from = random() % 17;
    const size_t to = random() % 17;
    Bytes input(from + bytes);
    std::generate(input.begin(), input.end(), std::ref(random));
    Bytes output(to + bytes + 16, 0xee);
    Bytes expected = output;
    std::copy_n(input.data() + from, bytes, expected.data() + to);
    const Work work{.bytes = bytes,
                    .type = Work::copy,
                    .inputCount = 1,
                    .outputCount = 1,
                    .operands = {input.data() + from, output.data() + to}};
    const unsigned threads = 1 + random() % 7;
    for (unsigned thread = 0; thread < threads; ++thread) perform(work, thread, threads);
    ASSERT_EQ(output, expected);
  }
}

}  // namespace
}  // namespace hetccl::gpu
