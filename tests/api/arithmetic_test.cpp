#include <cmath>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

using checking::Bits;
using checking::toBits;
using checking::toNumber;

constexpr std::array floatTypes = {hetcclFloat16,    hetcclFloat32,    hetcclFloat64,        hetcclBfloat16,
                                   hetcclFloat8e4m3, hetcclFloat8e5m2, hetcclFloat8e4m3Fnuz, hetcclFloat8e5m2Fnuz};

/// Reduces one element of each rank.
long double reduceNumber(const Communicator& comm, hetcclDataType_t type, hetcclRedOp_t op, long double mine) {
  Bits bits = toBits(type, mine);
  comm.check(hetcclAllReduce(&bits, &bits, 1, type, op, comm.get(), nullptr));
  comm.synchronize();
  return toNumber(type, bits);
}

// The other tests trust the reference, so these two hold it to values that were written out.
TEST(Reference, EncodesAsTheFormatsDefine) {
  const auto expectPair = [](hetcclDataType_t type, Bits bits, long double number) {
    EXPECT_EQ(toNumber(type, bits), number) << dataTypes[type].name;
    EXPECT_EQ(toBits(type, number), bits) << dataTypes[type].name;
  };
  expectPair(hetcclFloat16, 0x7bff, 65504);
  expectPair(hetcclFloat16, 0x8001, -0x1p-24);
  expectPair(hetcclBfloat16, 0x3fc0, 1.5);
  expectPair(hetcclFloat32, 0x3dcccccd, 0.1F);
  expectPair(hetcclFloat64, 0x3fb999999999999a, 0.1);
  expectPair(hetcclFloat8e4m3, 0x7e, 448);
  expectPair(hetcclFloat8e5m2, 0x7b, 57344);
  expectPair(hetcclFloat8e4m3Fnuz, 0x7f, 240);
  expectPair(hetcclFloat8e5m2Fnuz, 0x01, 0x1p-17);
  expectPair(hetcclInt8, 0x80, -128);
  expectPair(hetcclUint64, ~Bits{0}, 0x1p64L - 1);
  EXPECT_EQ(toNumber(hetcclFloat8e4m3, toBits(hetcclFloat8e4m3, 17)), 16);
  EXPECT_EQ(toNumber(hetcclFloat8e4m3, toBits(hetcclFloat8e4m3, 31)), 32);
}

TEST(Reference, SeesAWrongRankOffsetOrSeedInEveryTypeAndOp) {
  constexpr int ranks = 3;
  constexpr size_t count = 1000;
  for (int index = 0; index < hetcclNumTypes; ++index) {
    for (size_t op = 0; op < opNames.size(); ++op) {
      const checking::Call call{.count = count, .type = hetcclDataType_t(index), .op = hetcclRedOp_t(op)};
      const checking::Pattern pattern(call, ranks, 1);
      const auto wrongIn = [&](uint64_t seed, Rank source, size_t offset) {
        std::vector<std::byte> output(count * sizeof(Bits));
        checking::Pattern(call, ranks, seed).write({0, count, source, offset}, output.data());
        return pattern.countWrong({call, 0, ranks}, output.data());
      };
      EXPECT_EQ(wrongIn(1, checking::allRanks, 0), 0);
      const std::array mistakes = {wrongIn(1, 0, 0), wrongIn(1, checking::allRanks, 1),
                                   wrongIn(1, checking::allRanks, 256), wrongIn(2, checking::allRanks, 0)};
      EXPECT_THAT(mistakes, Each(testing::Gt(count / 4))) << call.describe();
    }
  }
}

TEST(Arithmetic, CollectivesGiveTheValuesThatNcclDefines) {
  Job(3).onThreads([](Communicator& comm) {
    const int rank = comm.rank();
    const std::array<int, 3> input = {10 * rank, 10 * rank + 1, 10 * rank + 2};
    std::array<int, 3> output{};
    comm.allReduce(input.data(), output.data(), 3);
    EXPECT_THAT(output, ElementsAre(30, 33, 36));
    comm.broadcast(input.data(), output.data(), 3, 2);
    EXPECT_THAT(output, ElementsAre(20, 21, 22));
    comm.allGather(input.data(), output.data(), 1);
    EXPECT_THAT(output, ElementsAre(0, 10, 20));
    comm.reduceScatter(input.data(), output.data(), 1, hetcclMax);
    EXPECT_THAT(output, ElementsAre(20 + rank, 10, 20));
    comm.scatter(input.data(), output.data(), 1, 1);
    EXPECT_THAT(output, ElementsAre(10 + rank, 10, 20));
    comm.gather(&input[2], output.data(), 1, 0);
    EXPECT_EQ(output, (rank == 0 ? std::array{2, 12, 22} : std::array{10 + rank, 10, 20}));
    comm.reduce(input.data(), output.data(), 3, hetcclAvg, 0);
    EXPECT_EQ(output, (rank == 0 ? std::array{10, 11, 12} : std::array{10 + rank, 10, 20}));

    const std::array<size_t, 3> ones = {1, 1, 1};
    const std::array<size_t, 3> forward = {0, 1, 2};
    const std::array<size_t, 3> backward = {2, 1, 0};
    comm.check(hetcclAlltoAllv(input.data(), ones.data(), forward.data(), output.data(), ones.data(), backward.data(),
                               hetcclInt32, comm.get(), nullptr));
    EXPECT_THAT(output, ElementsAre(20 + rank, 10 + rank, rank));
    comm.alltoAll(input.data(), output.data(), 1);
    EXPECT_THAT(output, ElementsAre(rank, 10 + rank, 20 + rank));
  });
}

TEST(Arithmetic, NanWinsMinAndMax) {
  Job("host opencl host").onThreads([](Communicator& comm) {
    for (const hetcclDataType_t type : floatTypes) {
      for (Rank holder = 0; holder < comm.size(); ++holder) {
        for (const hetcclRedOp_t op : {hetcclMin, hetcclMax}) {
          EXPECT_TRUE(std::isnan(reduceNumber(comm, type, op, comm.rank() == holder ? NAN : comm.rank())));
        }
      }
    }
  });
}

TEST(Arithmetic, NarrowTypesSaturateOrWrap) {
  Job("host opencl").onThreads([](Communicator& comm) {
    EXPECT_EQ(reduceNumber(comm, hetcclFloat8e4m3, hetcclSum, 448), 448);
    EXPECT_EQ(reduceNumber(comm, hetcclFloat8e4m3Fnuz, hetcclSum, -240), -240);
    EXPECT_EQ(reduceNumber(comm, hetcclFloat16, hetcclSum, 65504), INFINITY);
    EXPECT_EQ(reduceNumber(comm, hetcclFloat16, hetcclAvg, 65504), 65504);
    EXPECT_EQ(reduceNumber(comm, hetcclInt8, hetcclSum, 100), -56);
    EXPECT_EQ(reduceNumber(comm, hetcclInt32, hetcclAvg, comm.rank() ? -3 : 0), -1);
  });
}

TEST(Arithmetic, ADeviceScalarIsReadWhenTheCallRuns) {
  Job("host opencl").onThreads([](Communicator& comm) {
    const Stream stream(comm);
    const Buffer<float> scalar(comm, 1);
    hetcclRedOp_t op{};
    comm.check(hetcclRedOpCreatePreMulSum(&op, scalar.data(), hetcclFloat32, hetcclScalarDevice, comm.get()));
    const std::array<float, 2> factors = {2.0F + comm.rank(), 0.5};
    std::array<float, 2> values = {10, 10};
    for (size_t call = 0; call < values.size(); ++call) {
      comm.copy(&factors[call], scalar.data(), 1, stream.get());
      comm.allReduce(&values[call], &values[call], 1, op, stream.get());
    }
    comm.check(hetcclRedOpDestroy(op, comm.get()));
    comm.synchronize(stream.get());
    EXPECT_THAT(values, ElementsAre(50, 10));
  });
}

/// The bytes of sums that must be rounded, so that any change in the order of adding shows.
std::string inexactSums(const Communicator& comm) {
  std::string sums;
  Random random(comm.rank());
  for (const hetcclDataType_t type : {hetcclFloat32, hetcclBfloat16, hetcclFloat64, hetcclFloat8e4m3}) {
    std::string table;
    for (int index = 0; index < 1009; ++index) {
      const Bits bits = toBits(type, std::normal_distribution<double>(0, 3)(random));
      table.append(reinterpret_cast<const char*>(&bits), sizeOf(type));
    }
    for (const size_t count : {7, 1001, 70'001}) {
      std::string values;
      while (values.size() < count * sizeOf(type)) values += table;
      const hetcclRedOp_t op = count == 1001 ? hetcclAvg : hetcclSum;
      comm.check(hetcclAllReduce(values.data(), values.data(), count, type, op, comm.get(), nullptr));
      comm.synchronize();
      sums.append(values, 0, count * sizeOf(type));
    }
  }
  return sums;
}

TEST(Arithmetic, EveryRankGetsTheSameBitsOnEveryRun) {
  for (const char* layout : {"host host host", "host host host host host host host", "host@a host@b host@c host@d",
                             "host/a host/b host/a host/c@far host/c@far", "opencl host opencl host@far"}) {
    const Job job(layout);
    std::vector<size_t> digests(2 * job.size());
    for (const int run : {0, 1}) {
      job.onThreads([&](Communicator& comm) {
        digests[run * job.size() + comm.rank()] = std::hash<std::string>()(inexactSums(comm));
      });
    }
    EXPECT_THAT(digests, Each(digests[0])) << layout;
  }
}

}  // namespace
}  // namespace hetccl::test
