#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hetccl {

/// Without the white space at either end.
std::string_view trim(std::string_view text);

std::string lowerCase(std::string_view text);

/// The parts, trimmed, without the empty ones.
std::vector<std::string> splitAt(std::string_view text, std::string_view separators);

/// The trimmed text before and after the first separator. Without one, all of it comes before.
std::pair<std::string, std::optional<std::string>> cutAt(std::string_view text, char separator);

/// Nothing, unless the whole text is one number that fits.
template <class Number>
std::optional<Number> parseNumber(std::string_view text) {
  text = trim(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// A decimal number and what follows it, such as 1.5 and "gib" for "1.5 GiB".
struct Quantity {
  double number;
  std::string unit;
};
std::optional<Quantity> parseQuantity(std::string_view text);

/// A user's file. The error calls it "it", for the caller to name.
std::string readFile(const std::string& path, size_t mostMiB);

/// The trimmed contents of a file of the kernel's. Empty if it cannot be read.
std::string readKernelFile(const std::string& path);

/// Trimmed. Empty if the variable is not set.
std::string environmentValue(const char* name);

}  // namespace hetccl
