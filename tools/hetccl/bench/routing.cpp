#include "bench/routing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "base/text.hpp"

namespace hetccl::bench {
namespace {

const nlohmann::json& listOf(const nlohmann::json& value, const char* what) {
  if (!value.is_array()) throw std::invalid_argument(fmt::format("{} must be a list", what));
  return value;
}

Routing routingOf(const nlohmann::json& file, int experts) {
  if (file.at("version") != 1) throw std::invalid_argument("its version must be 1");
  size_t widest = 1;
  for (const auto& rank : listOf(file.at("ranks"), "ranks")) {
    for (const auto& token : listOf(rank, "a rank")) widest = std::max(widest, listOf(token, "a token").size());
  }
  if (widest > mostBenchChoices)
    throw std::invalid_argument(fmt::format("a token may choose {} experts, not {}", mostBenchChoices, widest));
  Routing routing{static_cast<int>(widest)};
  for (const auto& rank : file.at("ranks")) {
    std::vector<int32_t>& choices = routing.choices.emplace_back();
    for (const auto& token : rank) {
      for (const auto& expert : token) {
        if (!expert.is_number_integer() || expert.get<double>() < -1 || expert.get<double>() >= experts)
          throw std::invalid_argument(fmt::format("each expert must be an integer from -1 to {}", experts - 1));
        choices.push_back(expert.get<int32_t>());
      }
      choices.resize(choices.size() + widest - token.size(), -1);
    }
  }
  return routing;
}

}  // namespace

Routing drawRouting(int ranks, size_t tokens, int experts, int topK, bool skewed) {
  if (topK > experts) throw std::invalid_argument(fmt::format("--topk is {}, but --experts only {}", topK, experts));
  std::mt19937 random(1);
  std::vector<double> popularity(experts, 1);
  for (int expert = 0; expert < experts && skewed; ++expert) popularity[expert] /= expert + 1;
  std::ranges::shuffle(popularity, random);
  std::discrete_distribution<int32_t> draw(popularity.begin(), popularity.end());

  Routing routing{topK, std::vector<std::vector<int32_t>>(ranks)};
  for (std::vector<int32_t>& choices : routing.choices) {
    while (choices.size() < tokens * topK) {
      const int32_t expert = draw(random);
      const auto token = choices.end() - static_cast<ptrdiff_t>(choices.size() % topK);
      if (std::find(token, choices.end(), expert) == choices.end()) choices.push_back(expert);
    }
  }
  return routing;
}

Routing readRouting(const std::string& path, int experts) try {
  return routingOf(nlohmann::json::parse(readFile(path, /*mostMiB=*/256)), experts);
} catch (const std::exception& error) {
  throw std::invalid_argument(fmt::format("--routing takes uniform, skewed or a file; {}: {}", path, error.what()));
}

}  // namespace hetccl::bench
