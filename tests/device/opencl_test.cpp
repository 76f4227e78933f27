#include <gmock/gmock.h>

#include "device/checks/bench.hpp"
#include "device/devices.hpp"
#include "device/program.hpp"
#include "opencl/handles.hpp"

namespace hetccl {
namespace {

using conformance::Bench;
using testing::HasSubstr;

/// What a program that uses OpenCL by itself would have, on the device of `ours`.
struct UsersOpenCl {
  explicit UsersOpenCl(hetcclStream_t ours)
      : device(
            opencl::infoOf<cl_device_id>(clGetCommandQueueInfo, static_cast<cl_command_queue>(ours), CL_QUEUE_DEVICE)),
        context(opencl::create<opencl::Context>("context", clCreateContext, nullptr, 1, &device, nullptr, nullptr)),
        queue(opencl::createQueue(context.get(), device)) {}

  cl_device_id device;
  opencl::Context context;
  opencl::Queue queue;
};

TEST(OpenCl, AUsersQueueTakesTheirMemoryOursAndTheHosts) {
  constexpr size_t count = 1'500'001, bytes = count * sizeof(float);  // More than is staged at once.
  for (const char* gates : {"auto", "staged"}) {
    const auto device = openDevice("opencl", gates);
    Bench bench(*device);
    const UsersOpenCl user(bench.stream());
    const opencl::Svm theirs = opencl::allocateSvm(user.context.get(), bytes);
    const auto ours = device->allocate(bytes);
    std::vector<float> plain(count, 1);
    device->copy(ours.get(), plain.data(), bytes, bench.stream());
    bench.synchronize();

    const float forty = 40;
    ASSERT_EQ(clEnqueueSVMMemFill(user.queue.get(), theirs.get(), &forty, sizeof forty, bytes, 0, nullptr, nullptr), 0);
    uint32_t* gate = bench.flag(0);
    const hetcclCommand sum{hetcclCommandReduce, gate, gate,
                            bench.withOperands({.count = count, .type = hetcclFloat32, .scaledInput = -1},
                                               {theirs.get(), ours.get(), plain.data()}, {theirs.get(), ours.get()})};
    const hetcclLane lanes[] = {{}, {&sum, 1}};
    device->launch({lanes, 2}, user.queue.get());
    device->raise(*gate);
    ASSERT_EQ(clEnqueueSVMMemcpy(user.queue.get(), CL_TRUE, plain.data(), theirs.get(), bytes, 0, nullptr, nullptr), 0);
    EXPECT_EQ(std::ranges::count(plain, 42), count) << gates;

    std::ranges::fill(plain, 0);
    device->copy(plain.data(), ours.get(), bytes, bench.stream());
    bench.synchronize();
    EXPECT_EQ(std::ranges::count(plain, 42), count) << gates;
  }
}

TEST(OpenCl, ACardRefusesMemoryThatAnotherContextStillUses) {
  const auto device = openDevice("opencl", "staged");
  Bench bench(*device);
  const UsersOpenCl user(bench.stream());
  std::byte* memory = bench.onDevice(conformance::Bytes(8));
  uint32_t* gate = bench.flag(0);
  bench.launch({{bench.copy(memory, memory + 4, 4, gate, gate)}});
  EXPECT_THAT(errorOf([&] { device->copy(memory, memory + 4, 4, user.queue.get()); }),
              HasSubstr("another OpenCL context"));
  device->raise(*gate);
  bench.synchronize();
}

TEST(OpenCl, AnOutOfOrderQueueIsRefused) {
  const auto device = openDevice("opencl");
  const UsersOpenCl user(device->ownedStream().get());
  const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  const opencl::Queue queue(clCreateCommandQueueWithProperties(user.context.get(), user.device, properties, nullptr));
  if (!queue) GTEST_SKIP() << "the device has no such queues";
  std::array<char, 2> bytes{};
  EXPECT_THAT(errorOf([&] { device->copy(&bytes[0], &bytes[1], 1, queue.get()); }), HasSubstr("out of order"));
}

TEST(OpenCl, AStreamIsNotIdleWhileTheUsersOwnWorkWaits) {
  const auto device = openDevice("opencl");
  const UsersOpenCl user(device->ownedStream().get());
  const auto hold = opencl::create<opencl::Event>("event", clCreateUserEvent, user.context.get());
  cl_event held = hold.get();
  ASSERT_EQ(clEnqueueBarrierWithWaitList(user.queue.get(), 1, &held, nullptr), 0);
  EXPECT_FALSE(device->idle(user.queue.get()));
  Bench::linger();
  EXPECT_FALSE(device->idle(user.queue.get()));
  clSetUserEventStatus(held, CL_COMPLETE);
  synchronize(*device, user.queue.get());
}

TEST(OpenCl, AQuerySeesWhatTheUserEnqueuedSinceTheLast) {
  const auto device = openDevice("opencl");
  const UsersOpenCl user(device->ownedStream().get());
  for (int round = 0; round < 2; ++round) {
    const auto hold = opencl::create<opencl::Event>("event", clCreateUserEvent, user.context.get());
    cl_event held = hold.get();
    ASSERT_EQ(clEnqueueBarrierWithWaitList(user.queue.get(), 1, &held, nullptr), 0);
    EXPECT_FALSE(device->idle(user.queue.get())) << round;
    clSetUserEventStatus(held, CL_COMPLETE);
    clFinish(user.queue.get());
  }
}

TEST(OpenCl, ARaisingIsForgottenWhenItsMemoryIsUnpinned) {
  const auto device = openDevice("opencl");
  const Mapping page(4 * KiB);
  auto* gate = reinterpret_cast<uint32_t*>(page.data());
  auto pinned = device->pin(page.bytes());
  device->raise(*gate);
  pinned.reset();

  pinned = device->pin(page.bytes());
  Bench bench(*device);
  uint32_t* done = bench.flag(1);
  *gate = 0;
  bench.launch({{{.await = gate, .lower = done}}});
  Bench::linger();
  EXPECT_FALSE(isLowered(*done));
  device->raise(*gate);
  bench.synchronize();
}

}  // namespace
}  // namespace hetccl
