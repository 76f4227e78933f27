#include "base/text.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/types.hpp"

namespace hetccl {

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string> splitAt(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::pair<std::string, std::optional<std::string>> cutAt(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  std::string before(trim(text.substr(0, at)));
  if (at == std::string_view::npos) return {before, std::nullopt};
  return {before, std::string(trim(text.substr(at + 1)))};
}

std::optional<Quantity> parseQuantity(std::string_view text) {
  text = trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parseNumber<double>(text.substr(0, digits));
  if (!number) return std::nullopt;
  return Quantity{*number, lowerCase(trim(text.substr(digits)))};
}

std::string readFile(const std::string& path, size_t mostMiB) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 64 * KiB> block{}; file && text.size() <= mostMiB * MiB;) {
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (text.size() > mostMiB * MiB) throw Error(hetcclInvalidArgument, "it is larger than {} MiB", mostMiB);
  if (!file.eof()) throw Error(hetcclInvalidArgument, "{}", systemError("reading it").what());
  return text;
}

std::string readKernelFile(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return std::string(trim(contents.str()));
}

std::string environmentValue(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trim(value ? value : ""));
}

}  // namespace hetccl
