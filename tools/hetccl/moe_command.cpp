#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "bench/moe.hpp"
#include "bench/routing.hpp"
#include "commands.hpp"
#include "control/invitation.hpp"
#include "run.hpp"

namespace hetccl {

void addMoeBench(CLI::App& bench) {
  struct Arguments : bench::MoeOptions {
    int ranks = 0;
    std::string devices;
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
  command->add_option("--ranks", typed->ranks, "Start this many ranks here (default outside a launcher: 2)")
      ->check(CLI::Range(1, 256));
  command->add_option("--devices", typed->devices, "Start ranks on these devices, such as host,cuda:0");

  command->callback([command, typed] {
    const std::string word = lowerCase(trim(typed->routing));
    if (word == "uniform" || word == "skewed") typed->routing = word;
    RunOptions job{.devices = splitAt(typed->devices, ","), .label = false};
    job.ranks = typed->ranks > 0 ? typed->ranks : std::max(2, static_cast<int>(job.devices.size()));
    job.command = {std::filesystem::read_symlink("/proc/self/exe"), "bench", "moe"};
    for (const CLI::Option* option : command->get_options()) {
      if (option->check_lname("ranks") || option->check_lname("devices")) continue;
      for (const std::string& value : option->results()) job.command.push_back(option->get_name() + "=" + value);
    }
    const bool joins = underLauncher() && typed->ranks == 0 && typed->devices.empty();
    if (const int status = joins ? !bench::runMoeAsRank(*typed) : runRanks(job)) throw CLI::RuntimeError(status);
  });
}

}  // namespace hetccl
