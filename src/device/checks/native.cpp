#include "device/checks/bench.hpp"

namespace hetccl::conformance {
namespace {

/// With one rank every collective is a copy, and so is a send to oneself.
void oneRankCommunicatorWorks(Bench& bench) {
  Device& device = bench.device();
  const hetcclPlugin& plugin = device.plugin();
  skipUnless(plugin.nativeLoad, "no collective library");
  hetcclNativeInfo info{};
  if (const hetcclStatus cause = plugin.nativeLoad(device.handle(), &info)) throw Skip{cause};
  expect(info.idBytes > 0, "the library's id has no size");

  Bytes id(info.idBytes);
  hetcclNative* comm = nullptr;
  device.check(plugin.nativeMakeId(device.handle(), id.data()), "nativeMakeId");
  device.check(plugin.nativeCreate(device.handle(), id.data(), 1, 0, &comm), "nativeCreate");

  const Bytes content = bench.randomBytes(KiB);
  const std::byte* input = bench.onDevice(content);
  Lane lane;
  for (int kind = hetcclNativeAllReduce; kind <= hetcclNativeRecv; ++kind) {
    const bool reduces = kind <= hetcclNativeReduceScatter;
    if (!(info.kinds >> kind & 1) || (reduces && !(info.types >> hetcclInt32 & info.ops >> hetcclSum & 1))) continue;
    lane.push_back(
        {.kind = hetcclCommandNative,
         .native = {comm, hetcclNativeKind(kind), input, bench.onDevice(Bytes(KiB)),
                    reduces ? KiB / sizeof(int32_t) : KiB, reduces ? hetcclInt32 : hetcclUint8, hetcclSum, 0}});
  }
  expect(!lane.empty(), "the library offers no call");
  uint32_t* gate = bench.flag(0);
  lane.front().await = lane.back().lower = gate;
  bench.launch({lane});
  device.raise(*gate);
  bench.awaitLowering(gate);
  for (const hetcclCommand& command : lane) {
    expect(command.native.kind == hetcclNativeSend || bench.read(command.native.output, KiB) == content,
           fmt::format("the call of hetcclNativeKind {} gave a wrong result", int{command.native.kind}));
  }
  device.check(plugin.nativeCheck(comm), "nativeCheck");
  plugin.nativeDestroy(comm, 0);
}

}  // namespace

std::vector<Check> nativeChecks() {
  return {{"the vendor's library runs every call on one rank", oneRankCommunicatorWorks}};
}

}  // namespace hetccl::conformance
