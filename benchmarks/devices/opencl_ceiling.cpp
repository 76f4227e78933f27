// What one of two OpenCL ranks does for an AllReduce, with no peer and no gate: it copies half of its input to a slot,
// adds another slot to the other half, and copies a third slot to its output. Run it on the cores of one rank.
#include <CL/cl.h>
#include <fmt/core.h>

#include "base/mapping.hpp"
#include "base/types.hpp"
#include "device/device.hpp"
#include "timing.hpp"

int main() {
  using namespace hetccl;
  constexpr size_t largest = 64 * MiB;
  constexpr size_t slotBytes = 1 * MiB;
  const auto device = Device::open({.device = "opencl"});
  const auto stream = device->ownedStream();
  const auto input = device->allocate(largest), output = device->allocate(largest);
  const Mapping slots(3 * slotBytes), zeros(largest);
  device->copy(input.get(), zeros.data(), largest, stream.get());

  const auto enqueue = [&](hetcclDataType_t type, size_t at, size_t half, size_t bytes) {
    const std::array<const void*, 2> inputs{input.get() + at, slots.data() + slotBytes};
    const std::array<void*, 2> outputs{output.get() + at, slots.data() + 2 * slotBytes};
    const hetcclCommand sum{
        .kind = hetcclCommandReduce,
        .work = {inputs.data(), outputs.data(), 2, 2, bytes / sizeOf(type), type, hetcclSum, 1, -1}};
    const hetcclLane lane{&sum, 1};
    device->copy(slots.data(), input.get() + half + at, bytes, stream.get());
    device->launch({&lane, 1}, stream.get());
    device->copy(output.get() + half + at, slots.data(), bytes, stream.get());
  };
  for (const hetcclDataType_t type : {hetcclFloat32, hetcclBfloat16, hetcclInt32}) {
    for (size_t bytes = 16; bytes <= largest; bytes *= 16) {
      const double time = microsecondsOf([&] {
        for (size_t at = 0; at < bytes / 2; at += slotBytes)
          enqueue(type, at, bytes / 2, std::min(bytes / 2, slotBytes));
        clFinish(static_cast<cl_command_queue>(stream.get()));
      });
      fmt::print("{:>10} {:>9} B {:10.1f} us\n", dataTypes[type].name, bytes, time);
    }
  }
}
