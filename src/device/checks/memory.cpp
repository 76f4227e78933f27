#include <algorithm>

#include "device/checks/bench.hpp"

namespace hetccl::conformance {
namespace {

void copiesEveryWay(Bench& bench) {
  for (const size_t bytes : {size_t{1}, size_t{4099}, MiB + 5}) {
    const Bytes content = bench.randomBytes(bytes);
    Bytes expected = bench.randomBytes(bytes + 8);
    std::byte* first = bench.onDevice(expected);
    std::byte* second = bench.onDevice(expected);
    std::byte* staged = bench.pinned(expected);
    Bytes result = expected;
    bench.device().copy(first + 1, content.data(), bytes, bench.stream());
    bench.device().copy(second + 2, first + 1, bytes, bench.stream());
    bench.device().copy(staged + 5, second + 2, bytes, bench.stream());
    bench.device().copy(first + 3, staged + 5, bytes, bench.stream());
    bench.device().copy(result.data() + 3, first + 3, bytes, bench.stream());
    bench.synchronize();
    std::ranges::copy(content, expected.begin() + 3);
    expect(result == expected, fmt::format("{} bytes changed on their way through device memory", bytes));
  }
}

void copiesInOrder(Bench& bench) {
  constexpr size_t bytes = 64 * KiB;
  const Bytes content = bench.randomBytes(bytes);
  std::byte* chain = bench.onDevice(Bytes(33 * bytes));
  bench.device().copy(chain, content.data(), bytes, bench.stream());
  for (size_t link = 0; link < 32; ++link)
    bench.device().copy(chain + (link + 1) * bytes, chain + link * bytes, bytes, bench.stream());
  expect(bench.read(chain + 32 * bytes, bytes) == content, "a copy overtook the one before it");
}

void copiesOnTheNullStream(Bench& bench) {
  const Bytes content = bench.randomBytes(KiB);
  std::byte* memory = bench.onDevice(Bytes(KiB));
  bench.device().copy(memory, content.data(), KiB, nullptr);
  bench.device().drain(nullptr);
  expect(bench.read(memory, KiB) == content, "the null stream was idle before its copy had ended");
}

void tellsHostMemory(Bench& bench) {
  skipUnless(bench.device().plugin().isHostMemory, "no isHostMemory");
  const Bytes plain(KiB);
  expect(bench.device().isHostMemory(plain.data()), "plain host memory was taken for the device's");
  expect(bench.device().info().hostMemory || !bench.device().isHostMemory(bench.onDevice(plain) + 100),
         "device memory was taken for the host's");
}

void refusesHugeAllocations(Bench& bench) {
  void* memory = nullptr;
  // Sanitizers end the process when their own allocator is asked for so much.
  skipUnless(!bench.device().info().hostMemory, "its memory is the host's");
  const hetcclStatus cause = bench.device().plugin().allocate(bench.device().handle(), size_t{1} << 56, &memory);
  expect(cause && *cause, "allocating 64 PiB gave no cause of failure");
  const Bytes content = bench.randomBytes(KiB);
  expect(bench.read(bench.onDevice(content), KiB) == content, "the device does not work after a failed allocation");
}

void sharesThroughIpc(Bench& bench) {
  Device& device = bench.device();
  const hetcclPlugin& plugin = device.plugin();
  skipUnless(plugin.exportIpc, "no exportIpc");
  const Bytes before = bench.randomBytes(2 * MiB);
  const Bytes after = bench.randomBytes(KiB);
  std::byte* memory = bench.onDevice(before);
  hetcclIpcHandle handle{};
  void* opened = nullptr;
  device.check(plugin.exportIpc(device.handle(), memory, &handle), "exportIpc");
  device.check(plugin.openIpc(device.handle(), &handle, &opened), "openIpc");
  expect(bench.read(opened, before.size()) == before, "the opened memory differs from the exported");
  device.copy(static_cast<std::byte*>(opened) + 7, after.data(), KiB, bench.stream());
  bench.synchronize();
  plugin.closeIpc(device.handle(), opened);
  expect(bench.read(memory + 7, KiB) == after, "a write to the opened memory did not reach the exported");
}

void exportsDmaBuf(Bench& bench) {
  Device& device = bench.device();
  skipUnless(device.plugin().exportDmaBuf, "no exportDmaBuf");
  int fd = -1;
  uint64_t offset = 0;
  // The driver or the kernel may lack it, and then hetccl stages through the host.
  if (const hetcclStatus cause =
          device.plugin().exportDmaBuf(device.handle(), bench.onDevice(Bytes(2 * MiB)), 2 * MiB, &fd, &offset))
    throw Skip{cause};
  const Descriptor buffer(fd);
  expect(lseek(buffer.get(), 0, SEEK_END) >= static_cast<off_t>(offset + 2 * MiB), "the dma-buf is too short");
}

}  // namespace

std::vector<Check> memoryChecks() {
  return {
      {"copies go every way at any alignment", copiesEveryWay},
      {"a stream's copies run in order", copiesInOrder},
      {"the null stream works", copiesOnTheNullStream},
      {"host memory is told from device memory", tellsHostMemory},
      {"too large an allocation fails with a cause", refusesHugeAllocations},
      {"exported memory can be opened", sharesThroughIpc},
      {"a dma-buf covers its memory", exportsDmaBuf},
  };
}

}  // namespace hetccl::conformance
