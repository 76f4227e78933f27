#include <algorithm>

#include "device/checks/bench.hpp"
#include "device/program.hpp"

namespace hetccl::conformance {
namespace {

bool holdsContent(const std::byte* memory, const Bytes& content) {
  return std::ranges::equal(std::span(memory, content.size()), content);
}

void waitsForItsFlag(Bench& bench) {
  const Bytes content = bench.randomBytes(KiB);
  std::byte* slot = bench.pinned(Bytes(KiB));
  std::byte* target = bench.onDevice(Bytes(KiB));
  uint32_t* doorbell = bench.flag(1);
  uint32_t* gate = bench.flag(0);
  uint32_t* done = bench.flag(1);
  bench.launch({{{.lower = doorbell}, bench.copy(target, slot, KiB, gate, gate), {.lower = done}}});
  bench.awaitLowering(doorbell);
  Bench::linger();
  expect(!isLowered(*done), "the lane went past a flag that was not raised");
  expect(!bench.device().info().launches || !bench.device().idle(bench.stream()), "a waiting stream is called idle");
  std::ranges::copy(content, slot);
  bench.device().raise(*gate);
  bench.awaitLowering(done);
  expect(isLowered(*gate), "flags were lowered out of order");
  expect(bench.read(target, KiB) == content, "the copy did not see what was written before its flag was raised");
}

void takesEarlyFlags(Bench& bench) {
  uint32_t* first = bench.flag(0);
  uint32_t* second = bench.flag(0);
  bench.device().raise(*second);
  bench.device().raise(*first);
  bench.launch({{{.await = first, .lower = first}, {.await = second, .lower = second}}});
  bench.synchronize();
  expect(isLowered(*first) && isLowered(*second), "the stream is idle, but its flags are not lowered");
}

/// As an operation does: chunks come in through a few slots, and go out through the same.
void reusesFlags(Bench& bench) {
  constexpr size_t slots = 3, chunks = 100, bytes = 4 * KiB;
  const Bytes incoming = bench.randomBytes(chunks * bytes);
  const Bytes outgoing = bench.randomBytes(chunks * bytes);
  std::byte* buffer = bench.onDevice(outgoing);
  std::byte* held = bench.onDevice(Bytes(bytes));
  std::byte* ring = bench.pinned(Bytes(slots * bytes));
  const std::array<uint32_t*, slots> flags = {bench.flag(0), bench.flag(0), bench.flag(0)};
  Lane lane;
  for (size_t chunk = 0; chunk < chunks; ++chunk) {
    std::byte* slot = ring + chunk % slots * bytes;
    lane.push_back(bench.copy(held, slot, bytes, flags[chunk % slots]));
    lane.push_back(bench.copy(slot, buffer + chunk * bytes, bytes, nullptr, flags[chunk % slots]));
    lane.push_back(bench.copy(buffer + chunk * bytes, held, bytes));
  }
  bench.launch({lane});

  Bytes sent(chunks * bytes);
  for (size_t chunk = 0; chunk < chunks + slots; ++chunk) {
    std::byte* slot = ring + chunk % slots * bytes;
    bench.awaitLowering(flags[chunk % slots]);
    if (chunk >= slots) std::copy_n(slot, bytes, &sent[(chunk - slots) * bytes]);
    if (chunk >= chunks) continue;
    std::copy_n(&incoming[chunk * bytes], bytes, slot);
    bench.device().raise(*flags[chunk % slots]);
  }
  expect(sent == outgoing, "a flag was lowered before the host could see its slot");
  expect(bench.read(buffer, incoming.size()) == incoming, "a slot was read before its flag was raised");
}

void lanesAreIndependent(Bench& bench) {
  constexpr size_t count = 4;
  for (const auto& order : {std::array{3, 2, 1, 0}, std::array{0, 2, 3, 1}}) {
    const Bytes content = bench.randomBytes(KiB);
    const std::byte* source = bench.onDevice(content);
    std::byte* slots = bench.pinned(Bytes(count * KiB));
    std::vector<Lane> lanes;
    for (size_t lane = 0; lane < count; ++lane) {
      uint32_t* gate = bench.flag(0);
      lanes.push_back({bench.copy(slots + lane * KiB, source, KiB, gate, gate)});
    }
    bench.launch(lanes);
    for (const int lane : order) {
      bench.device().raise(*lanes[lane].front().await);
      bench.awaitLowering(lanes[lane].front().lower);
      expect(holdsContent(slots + lane * KiB, content), "a lane lowered its flag before its copy");
    }
    bench.synchronize();
  }
}

void programsFollowTheStream(Bench& bench) {
  skipUnless(bench.device().info().launches, "no launch");
  const Bytes content = bench.randomBytes(KiB);
  const std::byte* source = bench.pinned(content);
  std::byte* chain = bench.onDevice(Bytes(4 * KiB));
  uint32_t* gate = bench.flag(0);
  uint32_t* started = bench.flag(1);
  bench.launch({{}, {bench.copy(chain, source, KiB, gate, gate)}});
  bench.device().copy(chain + KiB, chain, KiB, bench.stream());
  bench.launch({{}, {{.lower = started}}, {bench.copy(chain + 2 * KiB, chain + KiB, KiB)}});
  bench.device().copy(chain + 3 * KiB, chain + 2 * KiB, KiB, bench.stream());
  Bench::linger();
  expect(!isLowered(*started), "a lane started before the stream had reached its program");
  bench.device().raise(*gate);
  expect(bench.read(chain + 3 * KiB, KiB) == content, "the stream went on before every lane had ended");
}

void copiesToEveryOutput(Bench& bench) {
  const Bytes content = bench.randomBytes(1001);
  std::byte* source = bench.onDevice(content);
  const std::vector<void*> outputs = {bench.onDevice(Bytes(KiB)) + 3, source, bench.pinned(Bytes(KiB)) + 1};
  bench.launch({{bench.copy(outputs[0], source, 0),
                 {.kind = hetcclCommandCopy,
                  .work = bench.withOperands({.count = content.size(), .scaledInput = -1}, {source}, outputs)}}});
  for (const void* output : outputs) expect(bench.read(output, content.size()) == content, "an output is wrong");
}

void capturesNothingByItself(Bench& bench) {
  skipUnless(bench.device().plugin().captureId, "no captureId");
  expect(bench.device().captureId(bench.stream()) == 0, "a new stream is said to be part of a capture");
}

}  // namespace

std::vector<Check> programChecks() {
  return {
      {"launch returns while a command waits for its flag", waitsForItsFlag},
      {"a flag may be raised before its command is enqueued", takesEarlyFlags},
      {"flags are reused within a program", reusesFlags},
      {"a waiting lane holds up no other", lanesAreIndependent},
      {"lanes start and end in stream order", programsFollowTheStream},
      {"a copy command fills every output", copiesToEveryOutput},
      {"a new stream is not being captured", capturesNothingByItself},
  };
}

}  // namespace hetccl::conformance
