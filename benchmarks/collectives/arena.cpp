#include "arena.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "bench/options.hpp"

namespace hetccl::contest {
namespace {

Communicator placeRanks(const Communicator& referee, const std::string& devices, const std::string& transports) {
  const auto names = splitAt(devices, ",");
  const std::string& device = names.at(referee.rank() % std::max<size_t>(names.size(), 1));
  // The vendor's own library would hide the transport.
  return referee.split(
      0, referee.rank(),
      {{"HETCCL_DEVICE", device.c_str()}, {"HETCCL_TRANSPORT", transports.c_str()}, {"HETCCL_NATIVE", "off"}});
}

Contender fastest(Bound ways, const Turns& turns) {
  std::vector<double> times;
  for (Contender& way : ways) times.push_back(turns.sizeBatch(way));
  return ways[std::min_element(times.begin(), times.end()) - times.begin()];
}

void printTimes(std::span<const Contender> contenders, std::span<const Contender> bounds) {
  std::vector<double> ceiling(contenders.front().times.size());
  for (const Contender& bound : bounds) {
    for (size_t round = 0; round < ceiling.size(); ++round)
      ceiling[round] = std::max(ceiling[round], bound.times[round]);
  }
  fmt::print(R"({{"ceiling": [{:.5g}])", fmt::join(ceiling, ","));
  for (const Contender& each : contenders) fmt::print(R"(, "{}": [{:.5g}])", each.name, fmt::join(each.times, ","));
  fmt::print("}}\n");
  std::fflush(stdout);
}

}  // namespace

Arena::Pages Arena::allocate(size_t bytes) {
  constexpr size_t page = 4096;
  Pages pages(static_cast<std::byte*>(std::aligned_alloc(page, roundUp(bytes, page))), std::free);
  if (!pages) throw std::bad_alloc();
  std::memset(pages.get(), 1, bytes);  // Untouched pages would all be one page to a reader.
  return pages;
}

Arena::Memory::Memory(const Communicator& comm, size_t bytes, bool onDevice)
    : bytes(bytes),
      hostInput(allocate(bytes)),
      hostOutput(allocate(bytes)),
      deviceInput(comm, onDevice ? bytes : 0),
      deviceOutput(comm, deviceInput.size()) {}

Arena::Arena(const std::string& devices, const std::string& transports)
    : referee_(Communicator::fromEnvironment()),
      comm_(placeRanks(referee_, devices, transports)),
      ceiling_(referee_, transports == "tcp", devices != "host") {
  if (comm_.device() != "host") stream_.emplace(comm_);
}

const Cell& Arena::prepare(const std::string& collective, const std::string& type, size_t bytes, bool inPlace) {
  const auto call =
      checking::callOfSize(bench::parseKind(collective), bytes, bench::parseTypes(type).front(), comm_.size());
  bytes = std::max<size_t>(bytes, 1);
  if (!memory_ || memory_->bytes < bytes) memory_.emplace(comm_, bytes, stream_.has_value());
  const auto pair = [inPlace](std::byte* input, std::byte* output) {
    return Buffers{inPlace ? output : input, output};
  };
  const Buffers host = pair(memory_->hostInput.get(), memory_->hostOutput.get());
  return cell_.emplace(Cell{
      .comm = comm_,
      .stream = stream_ ? stream_->get() : nullptr,
      .part = {call, comm_.rank(), comm_.size()},
      .bytes = bytes,
      .host = host,
      .device = stream_ ? pair(memory_->deviceInput.data(), memory_->deviceOutput.data()) : host,
      .spare = memory_->deviceInput.data(),
  });
}

void Arena::compare(std::vector<Contender> contenders, Schedule schedule) {
  // A new seed, so that data left over from an earlier cell is wrong.
  const checking::Pattern pattern(cell_->part.call, comm_.size(), ++seed_);
  if (!cell_->inPlace) pattern.writeInput(cell_->part, cell_->host.input);
  const Turns turns(referee_, schedule);
  for (Contender& contender : contenders) {
    if (contender.load) verify(contender, pattern);
    turns.sizeBatch(contender);
  }
  const size_t libraries = contenders.size();
  for (Bound& bound : ceiling_.boundsOf(*cell_)) contenders.push_back(fastest(std::move(bound), turns));
  turns.take(contenders);
  verify(contenders.front(), pattern);
  if (comm_.rank() == 0) printTimes(std::span(contenders).first(libraries), std::span(contenders).subspan(libraries));
}

void Arena::verify(const Contender& contender, const checking::Pattern& pattern) const {
  const Cell& cell = *cell_;
  std::memset(cell.host.output, 0xa5, cell.outputBytes);
  if (cell.inPlace) pattern.writeInput(cell.part, cell.host.input);
  contender.load();
  contender.run(1);
  contender.unload();
  if (const size_t wrong = pattern.countWrong(cell.part, cell.host.output)) {
    throw std::runtime_error(fmt::format("{}: {} has {} wrong elements on rank {}", cell.part.call.describe(),
                                         contender.name, wrong, cell.part.rank));
  }
}

}  // namespace hetccl::contest
