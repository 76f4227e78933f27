#include <CLI/CLI.hpp>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/moe.hpp"
#include "bench/routing.hpp"
#include "commands.hpp"
#include "own_ranks.hpp"

namespace hetccl {

void addMoeBench(CLI::App& bench) {
  struct Arguments : bench::MoeOptions {
    OwnRanks ranks;
  };
  CLI::App* command = bench.add_subcommand("moe", "Time dispatch and combine, and check every result");
  const auto typed = std::make_shared<Arguments>();
  const auto number = [&](const char* name, auto& value, int least, int most, const char* help) {
    command->add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  number("--tokens", typed->tokens, 0, 1 << 20, "Tokens of each rank");
  number("--hidden", typed->hidden, 1, 1 << 20, "Values in a token");
  number("--experts", typed->experts, 1, 1 << 14, "Experts of all ranks");
  number("--topk", typed->topK, 1, bench::mostBenchChoices, "Choices of each token");
  number("--capacity", typed->capacity, 0, 1 << 20, "Rows of each expert, for fixed sizes; 0: exact sizes");
  number("-n,--iters", typed->iterations, 1, 1 << 20, "Timed rounds");
  command->add_option("--routing", typed->routing, "uniform (the default), skewed, or a file to replay");
  command->add_flag("--fp8", typed->fp8, "Dispatch 8-bit values with a scale for every 128, not bfloat16");
  command->add_flag("--json", typed->json, "Write JSON");
  typed->ranks.addOptions(*command, 256);

  command->callback([&bench, command, typed] {
    for (const CLI::Option* option : bench.get_options()) {
      if (option->count() == 0) continue;
      throw Error(hetcclInvalidArgument, "bench moe takes only its own options, after moe, and not {}",
                  option->get_name());
    }
    const std::string word = lowerCase(trim(typed->routing));
    if (word == "uniform" || word == "skewed") typed->routing = word;
    typed->ranks.run(*command, {"bench", "moe"}, [&] { return bench::runMoeAsRank(*typed); });
  });
}

}  // namespace hetccl
