#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/settings.hpp"

/// The kinds of value that settings have. Each parses trimmed, non-empty text, or throws an error that says what it
/// accepts, and prints a value in its one canonical spelling.
namespace hetccl::values {

struct Text {
  static std::string parse(std::string_view text) { return std::string(text); }
  static std::string print(const std::string& value) { return value; }
};

struct Hidden : Text {
  static std::string print(const std::string& value) { return value.empty() ? "" : "(hidden)"; }
};

struct DeviceName : Text {
  static std::string parse(std::string_view text);
};

struct Gates : Text {
  static std::string parse(std::string_view text);
};

struct Names {
  static std::vector<std::string> parse(std::string_view text);
  static std::string print(const std::vector<std::string>& value);
};

struct Switch {
  static bool parse(std::string_view text);
  static std::string print(bool value) { return value ? "on" : "off"; }
};

int parseInteger(std::string_view text, int least, int most);

template <int least, int most>
struct Integer {
  static int parse(std::string_view text) { return parseInteger(text, least, most); }
  static std::string print(int value) { return std::to_string(value); }
};

bool isAuto(std::string_view text);

template <class Kind>
struct OrAuto {
  static std::optional<int> parse(std::string_view text) {
    return isAuto(text) ? std::nullopt : std::optional(Kind::parse(text));
  }
  static std::string print(std::optional<int> value) { return value ? Kind::print(*value) : "auto"; }
};

struct SocketCount {
  static int parse(std::string_view text) { return isAuto(text) ? 0 : parseInteger(text, 0, 16); }
  static std::string print(int value) { return value ? std::to_string(value) : "auto"; }
};

struct Mtu : Integer<256, 4096> {
  static int parse(std::string_view text);
};

struct BufferSize {
  static size_t parse(std::string_view text);
  static std::string print(size_t value);
};

struct Duration {
  static Seconds parse(std::string_view text);
  static std::string print(Seconds value) { return fmt::format("{}", value.count()); }
};

struct Ports {
  static PortRange parse(std::string_view text);
  static std::string print(PortRange value);
};

struct TransportSet {
  static Transports parse(std::string_view text);
  static std::string print(const Transports& value);
};

struct Reduce {
  static ReduceWay parse(std::string_view text);
  static std::string print(ReduceWay value);
};

struct Level {
  static LogLevel parse(std::string_view text);
  static std::string print(LogLevel value);
};

struct Schedule {
  static AlltoAllSchedule parse(std::string_view text) { return parseSchedule(text); }
  static std::string print(const AlltoAllSchedule& value) { return toString(value); }
};

}  // namespace hetccl::values
