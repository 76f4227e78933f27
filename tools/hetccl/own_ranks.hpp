#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace hetccl {

/// --ranks and --devices, with which a measuring command starts a job of itself.
class OwnRanks {
public:
  /// This object must outlive the command.
  void addOptions(CLI::App& command, int mostRanks);

  /// Under a launcher, and without these options, this process is a rank: it calls `runAsRank`, which says whether all
  /// was right. Otherwise it starts itself as each rank, with `words` and the command's other options.
  void run(const CLI::App& command, const std::vector<std::string>& words,
           const std::function<bool()>& runAsRank) const;

private:
  int launch(const CLI::App& command, const std::vector<std::string>& words) const;

  int ranks_ = 0;
  std::string devices_;
};

}  // namespace hetccl
