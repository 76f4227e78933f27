#include "device/checks/bench.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "device/program.hpp"

namespace hetccl::conformance {
namespace {

constexpr size_t pinningUnit = 64 * KiB;  ///< The largest page.
constexpr auto longestWait = std::chrono::seconds(30);

template <class Condition>
void awaitCondition(Condition holds, std::string_view otherwise) {
  for (Backoff backoff; !holds(); backoff.pause()) expect(backoff.waited() < longestWait, otherwise);
}

}  // namespace

void skipUnless(bool offered, std::string_view reason) {
  if (!offered) throw Skip{std::string(reason)};
}

void expect(bool holds, std::string_view otherwise) {
  if (!holds) throw Error(hetcclInternalError, "{}", otherwise);
}

Bench::Bench(Device& device) : device_(device), stream_(device.ownedStream()) {
  flags_ = {reinterpret_cast<uint32_t*>(pinned(Bytes(4 * KiB))), KiB};
}

Bytes Bench::randomBytes(size_t bytes) {
  Bytes content(bytes);
  std::ranges::generate(content, [&] { return std::byte(random_()); });
  return content;
}

std::byte* Bench::onDevice(const Bytes& content) {
  std::byte* memory = memory_.emplace_back(device_.allocate(content.size())).get();
  device_.copy(memory, content.data(), content.size(), stream());
  synchronize();
  return memory;
}

std::byte* Bench::pinned(const Bytes& content) {
  const Mapping& pages = mappings_.emplace_back(roundUp(content.size(), pinningUnit));
  std::ranges::copy(content, pages.data());
  return memory_.emplace_back(device_.pin(pages.bytes())).get();
}

uint32_t* Bench::flag(uint32_t value) { return &(flags_[flagsTaken_++] = value); }

Bytes Bench::read(const void* memory, size_t bytes) {
  synchronize();
  Bytes content(bytes);
  device_.copy(content.data(), memory, bytes, stream());
  synchronize();
  return content;
}

hetcclWork Bench::withOperands(hetcclWork work, std::vector<const void*> inputs, std::vector<void*> outputs) {
  work.inputCount = inputs.size();
  work.outputCount = outputs.size();
  work.inputs = inputs_.emplace_back(std::move(inputs)).data();
  work.outputs = outputs_.emplace_back(std::move(outputs)).data();
  return work;
}

hetcclCommand Bench::copy(void* to, const void* from, size_t bytes, uint32_t* await, uint32_t* lower) {
  return {hetcclCommandCopy, await, lower, withOperands({.count = bytes, .scaledInput = -1}, {from}, {to})};
}

void Bench::launch(std::vector<Lane> lanes) {
  auto enqueue = [this, lanes = std::move(lanes)]() mutable {
    std::vector<hetcclLane> views(lanes.size());
    std::ranges::transform(lanes, views.begin(), [](const Lane& lane) { return hetcclLane{lane.data(), lane.size()}; });
    device_.launch({.lanes = views.data(), .laneCount = views.size()}, stream());
    for (Lane& lane : lanes) std::ranges::fill(lane, hetcclCommand{});  // The plugin may not look at them again.
  };
  if (device_.info().launches) return enqueue();
  synchronize();
  launching_ = std::async(std::launch::async, std::move(enqueue));
}

void Bench::awaitLowering(uint32_t* flag) {
  awaitCondition([&] { return isLowered(*flag); }, "a flag was not lowered");
}

void Bench::synchronize() {
  if (launching_.valid()) launching_.get();
  awaitCondition([&] { return device_.idle(stream()); }, "the stream did not become idle");
}

void Bench::linger() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

}  // namespace hetccl::conformance
