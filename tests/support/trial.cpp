#include "support/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace hetccl::test {
namespace {

constexpr size_t guardBytes = 128;

}  // namespace

bool onGpu(const Communicator& comm) { return comm.device().starts_with("cuda") || comm.device().starts_with("hip"); }

std::byte* Arena::take(size_t bytes, bool onHost) {
  const size_t offset = std::exchange(used_, roundUp(used_ + bytes, guardBytes));
  if (used_ > device_.size()) throw std::length_error("the test's arena is too small");
  return (onHost ? host_.get() : device_.data()) + offset;
}

Trial::Trial(const Communicator& comm, hetcclStream_t stream, Arena& arena, const checking::Call& call, uint64_t seed)
    : comm_(comm), stream_(stream), part_(call, comm.rank(), comm.size()), pattern_(call, comm.size(), seed) {
  Random random(seed + comm.rank() + 1);
  const size_t element = sizeOf(call.type);
  const bool inPlace = checking::infoOf(call.kind).inPlace && random() % 2;
  const size_t inputOffset = inPlace ? part_.inPlaceInput * element : 0;
  const size_t outputOffset = inPlace ? part_.inPlaceOutput * element : 0;
  const size_t inputEnd = inputOffset + part_.inputCount * element;
  const size_t outputEnd = outputOffset + part_.outputCount * element;
  addArea(arena, inPlace ? std::max(inputEnd, outputEnd) : inputEnd, random);
  if (!inPlace) addArea(arena, outputEnd, random);

  const size_t inputStart = areas_.front().start + inputOffset;
  outputStart_ = areas_.back().start + outputOffset;
  if (part_.inputCount > 0 || random() % 2) input_ = areas_.front().memory + inputStart;
  if (part_.outputCount > 0 || random() % 2) output_ = areas_.back().memory + outputStart_;

  pattern_.writeInput(part_, &areas_.front().before[inputStart]);
  for (const Area& area : areas_) comm.copy(area.before.data(), area.memory, area.before.size(), stream);
}

void Trial::addArea(Arena& arena, size_t bytes, Random& random) {
  const size_t unit = onGpu(comm_) || random() % 2 ? sizeOf(part_.call.type) : 1;
  const size_t start = guardBytes + (random() % 2 ? random() % 16 * unit : 0);
  const bool onHost = random() % 4 == 0;
  const size_t size = start + bytes + guardBytes;
  const auto filler = static_cast<std::byte>(random());
  areas_.push_back({onHost, start, arena.take(size, onHost), std::vector(size, filler), std::vector(size, filler)});
}

void Trial::issue() const {
  const checking::Operator op(part_, comm_.get());  // Destroyed while the call may still be pending.
  if (const hetcclResult_t result = part_.issue(input_, output_, op.get(), comm_.get(), stream_)) {
    throw Exception(result, fmt::format("{}: {}", describe(), hetcclGetLastError(comm_.get())));
  }
}

void Trial::fetch() {
  for (Area& area : areas_) comm_.copy(area.memory, area.after.data(), area.after.size(), stream_);
}

void Trial::verify() {
  Area& output = areas_.back();
  if (const size_t wrong = pattern_.countWrong(part_, &output.after[outputStart_], onGpu(comm_))) {
    throw std::runtime_error(fmt::format("{}: {} elements are wrong", describe(), wrong));
  }
  const size_t element = sizeOf(part_.call.type);
  for (const checking::Segment& segment : part_.result) {
    const size_t offset = outputStart_ + segment.offset * element;
    std::memcpy(&output.before[offset], &output.after[offset], segment.count * element);
  }
  for (const Area& area : areas_) {
    if (std::memcmp(area.before.data(), area.after.data(), area.after.size()) == 0) continue;
    const auto changed = std::mismatch(area.before.begin(), area.before.end(), area.after.begin()).first;
    throw std::runtime_error(fmt::format("{}: byte {} of the {} is no part of the result, but changed", describe(),
                                         changed - area.before.begin() - static_cast<ptrdiff_t>(area.start),
                                         &area == &output ? "output buffer" : "input buffer"));
  }
}

std::string Trial::describe() const {
  std::string text = part_.call.describe() + (areas_.size() == 1 ? ", in place" : "");
  for (const Area& area : areas_) {
    text += fmt::format(", {} memory +{}", area.onHost ? "host" : "device", area.start - guardBytes);
  }
  return text;
}

}  // namespace hetccl::test
