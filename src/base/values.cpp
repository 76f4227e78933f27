#include "base/values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl {
namespace {

using Words = std::span<const std::string_view>;

constexpr auto gateNames = std::to_array<std::string_view>({"auto", "flags", "kernel", "callback"});
constexpr auto transportNames = std::to_array<std::string_view>({"shm", "ipc", "tcp", "verbs"});
constexpr std::array transportFields = {&Transports::shm, &Transports::ipc, &Transports::tcp, &Transports::verbs};
constexpr auto reduceNames = std::to_array<std::string_view>({"auto", "kernel", "border", "host"});
constexpr auto levelNames = std::to_array<std::string_view>({"debug", "info", "warning", "error", "off"});
/// By AlltoAllSchedule::Kind.
constexpr auto scheduleNames = std::to_array<std::string_view>(
    {"auto", "linear", "pairwise", "window:N", "same-order:N", "block:S", "bruck", "forward", "aggregate"});

Error notA(std::string_view text, std::string_view expected) {
  return {hetcclInvalidArgument, "'{}' is not {}", text.substr(0, 100), expected};
}

Error notOneOf(std::string_view text, Words words) {
  return notA(text, fmt::format("one of {}", fmt::join(words, ", ")));
}

size_t indexOfWord(std::string_view text, Words words) {
  const auto found = std::find(words.begin(), words.end(), lowerCase(text));
  if (found == words.end()) throw notOneOf(text, words);
  return found - words.begin();
}

}  // namespace

size_t parseSize(std::string_view text) {
  if (const auto quantity = parseQuantity(text)) {
    double bytes = quantity->number;
    for (const std::string prefix : {"", "k", "m", "g", "t"}) {
      const std::string& unit = quantity->unit;
      const bool matches = unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib");
      const bool partOfAByte = prefix.empty() && bytes != std::floor(bytes);
      if (matches && !partOfAByte && bytes <= 0x1p53) return static_cast<size_t>(bytes);
      bytes *= 1024;
    }
  }
  throw notA(trim(text), "a size such as 4096, 64M or 1.5GiB");
}

AlltoAllSchedule parseSchedule(std::string_view text) {
  const auto [name, size] = cutAt(lowerCase(text), ':');
  for (size_t kind = 0; kind < scheduleNames.size(); ++kind) {
    const auto known = cutAt(scheduleNames[kind], ':');
    if (known.first != name || known.second.has_value() != size.has_value()) continue;
    return {static_cast<AlltoAllSchedule::Kind>(kind), size ? values::parseInteger(*size, 1, maxRanks) : 0};
  }
  throw notOneOf(trim(text), scheduleNames);
}

std::string toString(const AlltoAllSchedule& schedule) {
  const auto [name, size] = cutAt(scheduleNames[static_cast<size_t>(schedule.kind)], ':');
  return size ? fmt::format("{}:{}", name, schedule.size) : name;
}

namespace values {

int parseInteger(std::string_view text, int least, int most) {
  const auto value = parseNumber<int>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw notA(text, fmt::format("a whole number from {} to {}", least, most));
}

bool isAuto(std::string_view text) { return lowerCase(text) == "auto"; }

std::string DeviceName::parse(std::string_view text) {
  if (isAuto(text)) return {};
  const auto [name, index] = cutAt(lowerCase(text), ':');
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    throw notA(text, "a device such as host, cuda, hip:1 or opencl:0");
  }
  return index ? fmt::format("{}:{}", name, parseInteger(*index, 0, 4095)) : name;
}

std::string Gates::parse(std::string_view text) { return std::string(gateNames[indexOfWord(text, gateNames)]); }

std::vector<std::string> Names::parse(std::string_view text) { return splitAt(text, ", "); }
std::string Names::print(const std::vector<std::string>& value) { return fmt::format("{}", fmt::join(value, ",")); }

bool Switch::parse(std::string_view text) {
  constexpr auto words = std::to_array<std::string_view>({"on", "off", "1", "0", "true", "false", "yes", "no"});
  return indexOfWord(text, words) % 2 == 0;
}

int Mtu::parse(std::string_view text) {
  const auto bytes = parseNumber<unsigned>(text);
  if (bytes && std::has_single_bit(*bytes) && *bytes >= 256 && *bytes <= 4096) return static_cast<int>(*bytes);
  throw notA(text, "one of auto, 256, 512, 1024, 2048, 4096");
}

size_t BufferSize::parse(std::string_view text) {
  const size_t bytes = parseSize(text);
  if (bytes < 256 * KiB || bytes > 64 * KiB * MiB) throw notA(text, "a size from 256K to 64G");
  return bytes;
}

std::string BufferSize::print(size_t value) {
  std::string_view unit;
  for (const char* larger : {"K", "M", "G"}) {
    if (value % KiB != 0) break;
    value /= KiB;
    unit = larger;
  }
  return fmt::format("{}{}", value, unit);
}

Seconds Duration::parse(std::string_view text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"", 1}, {"s", 1}, {"sec", 1}, {"seconds", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (const auto quantity = parseQuantity(text)) {
    for (const auto& [unit, length] : units) {
      const double seconds = quantity->number * length;
      if (unit == quantity->unit && seconds >= 1e-3 && seconds <= 1e9) return Seconds(seconds);
    }
  }
  throw notA(text, "a time from 0.001 to 1000000000 seconds, such as 600, 500ms, 10min or 2h");
}

PortRange Ports::parse(std::string_view text) {
  if (lowerCase(text) == "any" || text == "0") return {};
  const size_t dash = text.find_first_of("-:");
  const auto first = parseNumber<uint16_t>(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parseNumber<uint16_t>(text.substr(dash + 1));
  if (!first || !last || *first == 0 || *first > *last) throw notA(text, "a range of ports such as 40000-40100");
  return {*first, *last};
}

std::string Ports::print(PortRange value) {
  return value.first == 0 ? "any" : fmt::format("{}-{}", value.first, value.last);
}

Transports TransportSet::parse(std::string_view text) {
  const std::vector<std::string> names = Names::parse(text);
  if (names.empty()) throw notOneOf(text, transportNames);
  Transports allowed{false, false, false, false};
  for (const std::string& name : names) allowed.*transportFields[indexOfWord(name, transportNames)] = true;
  return allowed;
}

std::string TransportSet::print(const Transports& value) {
  std::vector<std::string> names;
  for (size_t i = 0; i < transportNames.size(); ++i) {
    if (value.*transportFields[i]) names.emplace_back(transportNames[i]);
  }
  return Names::print(names);
}

ReduceWay Reduce::parse(std::string_view text) {
  return isAuto(text) ? ReduceWay::kernel : static_cast<ReduceWay>(indexOfWord(text, reduceNames) - 1);
}

std::string Reduce::print(ReduceWay value) { return std::string(reduceNames[static_cast<size_t>(value) + 1]); }

LogLevel Level::parse(std::string_view text) {
  return lowerCase(text) == "warn" ? LogLevel::warning : static_cast<LogLevel>(indexOfWord(text, levelNames));
}

std::string Level::print(LogLevel value) { return std::string(levelNames[static_cast<size_t>(value)]); }

}  // namespace values
}  // namespace hetccl
