#include "bench/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>

namespace hetccl::bench {
namespace {

using Names = std::vector<std::string_view>;

Names namesOf(const auto& infos) {
  Names names;
  for (const auto& info : infos) names.push_back(info.name);
  return names;
}

std::string canonical(const std::string& typed) {
  static const std::map<std::string, std::string> aliases = {
      {"char", "int8"},     {"int", "int32"},         {"half", "float16"},      {"fp16", "float16"},
      {"float", "float32"}, {"fp32", "float32"},      {"double", "float64"},    {"fp64", "float64"},
      {"bf16", "bfloat16"}, {"f8e4m3", "float8e4m3"}, {"f8e5m2", "float8e5m2"}, {"mulsum", "premulsum"},
      {"pingpong", "send"}};
  std::string name;
  for (const unsigned char letter : typed) {
    if (letter != '_' && letter != '-' && !std::isspace(letter)) name += static_cast<char>(std::tolower(letter));
  }
  if (name.ends_with("perf")) name.resize(name.size() - 4);
  const auto alias = aliases.find(name);
  return alias == aliases.end() ? name : alias->second;
}

template <class Enum>
Enum lookUp(const std::string& typed, const Names& names, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), canonical(typed));
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw std::invalid_argument(fmt::format("unknown {} '{}'; there are {}", what, typed, fmt::join(names, ", ")));
}

template <class Enum>
std::vector<Enum> oneOrAll(const std::string& typed, const Names& names, std::string_view what) {
  if (canonical(typed) != "all") return {lookUp<Enum>(typed, names, what)};
  std::vector<Enum> all;
  for (size_t index = 0; index < names.size(); ++index) all.push_back(static_cast<Enum>(index));
  return all;
}

}  // namespace

checking::Kind parseKind(const std::string& name) {
  return lookUp<checking::Kind>(name, namesOf(checking::kinds), "collective");
}

std::vector<hetcclDataType_t> parseTypes(const std::string& nameOrAll) {
  return oneOrAll<hetcclDataType_t>(nameOrAll, namesOf(dataTypes), "type");
}

std::vector<hetcclRedOp_t> parseOps(const std::string& nameOrAll) {
  return oneOrAll<hetcclRedOp_t>(nameOrAll, {opNames.begin(), opNames.end()}, "op");
}

std::string kindNames() { return fmt::format("{}", fmt::join(namesOf(checking::kinds), ", ")); }

std::vector<size_t> sizesBetween(size_t first, size_t last, size_t step, size_t factor) {
  constexpr size_t maxSizes = 100'000;
  if (first > last) throw std::invalid_argument(fmt::format("-b is {} bytes, more than the {} of -e", first, last));
  if (last > maxCount) throw std::invalid_argument(fmt::format("-e is {} bytes; the limit is {}", last, maxCount));
  if (step > 0 && (last - first) / step >= maxSizes) {
    throw std::invalid_argument(fmt::format("-i {} makes more than {} sizes", step, maxSizes));
  }
  std::vector<size_t> sizes = {first};
  while (step > 0 ? last - sizes.back() >= step : sizes.back() < last && sizes.back() <= last / factor) {
    sizes.push_back(step > 0 ? sizes.back() + step : std::max<size_t>(sizes.back() * factor, 1));
  }
  return sizes;
}

}  // namespace hetccl::bench
