#pragma once

#include <fmt/core.h>

#include <string>

namespace hetccl {

/// Such as 1 rank or 2 ranks.
inline std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Such as 1.5 MiB.
inline std::string bytesText(double bytes) {
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{:.4g} {}", bytes, unit);
}

/// Such as 2.684 ms.
inline std::string secondsText(double seconds) {
  if (seconds == 0 || seconds >= 1) return fmt::format("{:.4g} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.4g} ms", seconds * 1e3) : fmt::format("{:.4g} us", seconds * 1e6);
}

}  // namespace hetccl
