#include "own_ranks.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/text.hpp"
#include "control/invitation.hpp"
#include "run/run.hpp"

namespace hetccl {

void OwnRanks::addOptions(CLI::App& command, int mostRanks) {
  command.add_option("--ranks", ranks_, "Start this many ranks here (default outside a launcher: 2)")
      ->check(CLI::Range(1, mostRanks));
  command.add_option("--devices", devices_, "Start ranks on these devices, such as host,cuda:0");
}

void OwnRanks::run(const CLI::App& command, const std::vector<std::string>& words,
                   const std::function<bool()>& runAsRank) const {
  const bool joins = underLauncher() && ranks_ == 0 && devices_.empty();
  if (const int status = joins ? !runAsRank() : launch(command, words)) throw CLI::RuntimeError(status);
}

int OwnRanks::launch(const CLI::App& command, const std::vector<std::string>& words) const {
  RunOptions job{.devices = splitAt(devices_, ","), .command = words, .label = false};
  job.ranks = ranks_ > 0 ? ranks_ : std::max(2, static_cast<int>(job.devices.size()));
  job.command.insert(job.command.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional() || option->check_lname("ranks") || option->check_lname("devices")) continue;
    for (const std::string& value : option->results()) job.command.push_back(option->get_name() + "=" + value);
  }
  return runRanks(job);
}

}  // namespace hetccl
