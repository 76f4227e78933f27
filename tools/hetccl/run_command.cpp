#include <CLI/CLI.hpp>
#include <memory>

#include "base/text.hpp"
#include "commands.hpp"
#include "run/run.hpp"

namespace hetccl {

void addRunCommand(CLI::App& app) {
  CLI::App* command = app.add_subcommand("run", "Start the ranks of a program on this machine");
  const auto options = std::make_shared<RunOptions>();
  const auto devices = std::make_shared<std::string>();
  const CLI::Option* ranks =
      command->add_option("-n,--ranks", options->ranks, "How many ranks; by default one for each of --devices")
          ->check(CLI::Range(1, maxLocalRanks));
  command->add_option("--devices", *devices, "Each rank's device, such as cuda:0,cuda:1,host; a shorter list repeats");
  command->add_flag("--nccl", options->nccl, "Give hetccl to a program that was built for NCCL or RCCL");
  command->add_flag(
      "--no-label", [=](int64_t) { options->label = false; }, "Pass the output through, without each line's rank");
  command->add_flag(
      "--no-bind", [=](int64_t) { options->bind = false; }, "Let every rank run on every core");
  // An option would split an argument such as [1,2]. So this one, which keeps what follows -- in this subcommand,
  // accepts nothing, and the program's words are left over as they are.
  command->add_option("PROGRAM", "The program and its arguments, after --")->check([](const std::string&) {
    return "left over";
  });
  command->validate_positionals()->prefix_command();

  command->callback([=] {
    options->devices = splitAt(*devices, ",");
    if (ranks->count() == 0 && options->devices.empty()) throw CLI::RequiredError("-n");
    if (ranks->count() == 0) options->ranks = static_cast<int>(options->devices.size());
    options->command = command->remaining();
    if (!options->command.empty() && options->command.front() == "--") options->command.erase(options->command.begin());
    if (const int status = runRanks(*options)) throw CLI::RuntimeError(status);
  });
}

}  // namespace hetccl
