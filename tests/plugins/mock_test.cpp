#include "plugins/mock/mock.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "device/checks/bench.hpp"
#include "device/devices.hpp"

namespace hetccl {
namespace {

using conformance::Bench;
using conformance::Bytes;
using testing::HasSubstr;

std::shared_ptr<Device> openMock(int index) {
  return Device::open({.device = fmt::format("mock:{}", index), .pluginPath = HETCCL_MOCK_FOLDER});
}

Bytes bytesOf(const std::vector<int32_t>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Bytes makeId(Device& device) {
  hetcclNativeInfo info{};
  device.check(device.plugin().nativeLoad(device.handle(), &info), "nativeLoad");
  Bytes id(info.idBytes);
  device.check(device.plugin().nativeMakeId(device.handle(), id.data()), "nativeMakeId");
  return id;
}

hetcclNative* join(Device& device, const Bytes& id, int size, int rank) {
  hetcclNative* comm = nullptr;
  device.check(device.plugin().nativeCreate(device.handle(), id.data(), size, rank, &comm), "nativeCreate");
  return comm;
}

/// One of three ranks, which runs every kind of call in one group. Rank r's input is 1000 r + the element's index.
void runEveryNativeCall(int variant, const Bytes& id, int rank) {
  constexpr size_t count = 50'000;  // More than a pipe holds.
  const auto ramp = [](int first, int step, size_t length) {
    std::vector<int32_t> values(length);
    for (size_t i = 0; i < length; ++i) values[i] = first + step * i;
    return bytesOf(values);
  };
  Bytes gathered;
  for (int peer = 0; peer < 3; ++peer) std::ranges::copy(ramp(1000 * peer, 1, count), std::back_inserter(gathered));
  const int previous = (rank + 2) % 3;
  const std::vector<std::tuple<hetcclNativeKind, int, Bytes>> calls = {
      {hetcclNativeAllReduce, 0, ramp(3000, 3, count)},
      {hetcclNativeReduce, 1, rank == 1 ? ramp(3000, 3, count) : Bytes(4 * count)},
      {hetcclNativeReduceScatter, 0, ramp(3000 + 3 * rank * count, 3, count)},
      {hetcclNativeAllGather, 0, gathered},
      {hetcclNativeBroadcast, 2, ramp(2000, 1, count)},
      {hetcclNativeSend, (rank + 1) % 3, Bytes(4)},
      {hetcclNativeRecv, previous, ramp(1000 * previous, 1, count)}};

  const auto device = openMock(variant);
  Bench bench(*device);
  hetcclNative* comm = join(*device, id, 3, rank);
  const std::byte* input = bench.onDevice(ramp(1000 * rank, 1, 3 * count));
  conformance::Lane lane;
  for (const auto& [kind, peer, expected] : calls)
    lane.push_back(
        {.kind = hetcclCommandNative,
         .native = {comm, kind, input, bench.onDevice(Bytes(expected.size())), count, hetcclInt32, hetcclSum, peer}});
  bench.launch({lane});
  for (size_t call = 0; call < calls.size(); ++call) {
    const Bytes& expected = std::get<Bytes>(calls[call]);
    EXPECT_TRUE(bench.read(lane[call].native.output, expected.size()) == expected) << "call " << call;
  }
  device->plugin().nativeDestroy(comm, 0);
}

TEST(Mock, EveryVariantConforms) {
  for (int variant = 0; variant < mock::variantCount; ++variant) expectConformance(openMock(variant), 12);
}

TEST(Mock, WrongRowKernelsAreFound) {
  static const hetcclPlugin& right = openMock(mock::kernelOnly)->plugin();
  static hetcclPlugin wrong = right;  // A failed check keeps its device.
  wrong.fan = [](hetcclDevice* device, const hetcclFan* fan, hetcclStream_t stream) {
    hetcclFan unweighted = *fan;
    unweighted.weights = nullptr;
    return right.fan(device, &unweighted, stream);
  };
  wrong.sort = [](hetcclDevice* device, const hetcclSort* sort, hetcclStream_t stream) {
    hetcclSort lenient = *sort;
    ++lenient.keyLimit;
    return right.sort(device, &lenient, stream);
  };
  std::vector<std::string> failures;
  for (const CheckResult& result : checkConformance(std::make_shared<Device>(wrong, mock::kernelOnly, "auto"))) {
    if (result.outcome == CheckResult::Outcome::failed) failures.push_back(result.detail);
  }
  EXPECT_THAT(failures, testing::ElementsAre(HasSubstr("with lines and weights"), HasSubstr("went unreported")));
}

TEST(Mock, RowKernelsMustBeThereIfTheyAreOffered) {
  hetcclPlugin lacking = openMock(mock::kernelOnly)->plugin();
  lacking.sort = nullptr;
  EXPECT_THAT(errorOf([&] { Device(lacking, mock::kernelOnly, "auto"); }), HasSubstr("fan and sort"));
}

TEST(Example, Conforms) { expectConformance(Device::open({.device = "example", .pluginPath = HETCCL_MOCK_FOLDER}), 9); }

TEST(Mock, TheHostCannotReadDeviceMemory) {
  const auto device = openMock(mock::kernelAndNative);
  const auto memory = device->allocate(KiB);
  const Descriptor file = sharedMemoryFile(KiB);
  EXPECT_EQ(write(file.get(), memory.get(), 1), -1);
  EXPECT_EQ(errno, EFAULT);
}

TEST(Mock, UnreachableOperandsAreRefused) {
  const auto device = openMock(mock::kernelOnly);
  Bench bench(*device);
  int32_t plain = 0;
  std::byte* memory = bench.onDevice(Bytes(4));
  const auto work = bench.withOperands({.count = 1, .type = hetcclInt32, .scaledInput = -1}, {&plain}, {memory});
  EXPECT_THAT(errorOf([&] { bench.launch({{{.kind = hetcclCommandReduce, .work = work}}}); }), HasSubstr("not pinned"));
  EXPECT_THAT(errorOf([&] { device->copy(memory + 1, &plain, 4, nullptr); }), HasSubstr("overrun"));
}

TEST(Mock, AGraphReplaysAndIsReleasedOnce) {
  const auto device = openMock(mock::kernelOnly);
  Bench bench(*device);
  std::byte* value = bench.onDevice(bytesOf({1}));
  uint32_t* gate = bench.flag(0);
  const hetcclCommand doubling{
      hetcclCommandReduce, gate, gate,
      bench.withOperands({.count = 1, .type = hetcclInt32, .scaledInput = -1}, {value, value}, {value})};
  const hetcclLane lane{&doubling, 1};
  int releases = 0;
  mock::beginCapture(bench.stream());
  EXPECT_NE(device->captureId(bench.stream()), 0U);
  device->launch({&lane, 1, [](void* count) { ++*static_cast<int*>(count); }, &releases}, bench.stream());
  mock::Graph* graph = mock::endCapture(bench.stream());
  for (int round = 0; round < 3; ++round) mock::replay(graph, bench.stream());
  mock::destroy(graph);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(releases, 0);
    device->raise(*gate);
    bench.awaitLowering(gate);
  }
  EXPECT_EQ(bench.read(value, 4), bytesOf({8}));
  EXPECT_EQ(releases, 1);
}

TEST(Mock, TheNativeLibraryWorksAmongThreads) {
  const Bytes id = makeId(*openMock(mock::nativeOnly));
  const size_t before = mock::counts().nativeCalls;
  {
    const std::jthread first(runEveryNativeCall, mock::kernelAndNative, id, 0);
    const std::jthread second(runEveryNativeCall, mock::copiesAndNative, id, 1);
    runEveryNativeCall(mock::nativeOnly, id, 2);
  }
  EXPECT_EQ(mock::counts().nativeCalls - before, 3U * 7);
}

TEST(Mock, TheNativeLibraryWorksAmongProcesses) {
  const Bytes id = makeId(*openMock(mock::nativeOnly));
  std::vector<pid_t> children;
  for (const int rank : {1, 2}) {
    if (children.emplace_back(fork()) != 0) continue;
    runEveryNativeCall(mock::nativeOnly, id, rank);
    _exit(HasFailure());
  }
  runEveryNativeCall(mock::nativeOnly, id, 0);
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST(Mock, CallsThatDoNotMatchAreReportedAndEndByAbort) {
  const auto device = openMock(mock::nativeOnly);
  const Bytes id = makeId(*device);
  const auto runRank = [&](int rank) {
    Bench bench(*device);
    hetcclNative* comm = join(*device, id, 2, rank);
    std::byte* buffer = bench.onDevice(Bytes(KiB));
    bench.launch({{{.kind = hetcclCommandNative,
                    .native = {comm, hetcclNativeAllReduce, buffer, buffer, 10UL + rank, hetcclInt32, hetcclSum}}}});
    for (Backoff backoff; !device->plugin().nativeCheck(comm);) backoff.pause();
    EXPECT_FALSE(device->idle(bench.stream()));
    device->plugin().nativeDestroy(comm, 1);
    bench.synchronize();
  };
  const std::jthread other(runRank, 1);
  runRank(0);
}

}  // namespace
}  // namespace hetccl
