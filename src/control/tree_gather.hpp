#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/station.hpp"

namespace hetccl::control {

/// Every rank's bytes go up the tree, and what rank 0 makes of them comes down again. No rank can start the next round
/// before it has the result of this one, so messages need no numbers.
class TreeGather {
public:
  using Conclusion = std::function<std::string(const std::vector<std::string>&)>;

  /// `linkTo` returns null for a rank that we have no link to.
  TreeGather(Station& station, std::function<Connection*(Rank)> linkTo);

  // On the caller's thread. Control has their descriptions.
  std::string decide(std::unique_lock<std::mutex>& lock, std::string_view mine, const Conclusion& conclude);
  std::vector<std::string> allGather(std::unique_lock<std::mutex>& lock, std::string_view mine);

  void received(Connection& link, Message kind, std::string_view payload);
  void advance();

private:
  enum class Stage { idle, collecting, awaitingResult, confirming };  // Rank 0 awaits its own result.

  void spread(std::string_view result);
  void requireLink(Rank peer);
  std::optional<Rank> lateChild() const;
  std::vector<std::string> unpack(std::string_view collected) const;

  Station& station_;
  std::function<Connection*(Rank)> linkTo_;
  std::vector<Rank> children_;
  Stage stage_ = Stage::idle;
  std::string collected_;
  std::set<Rank> contributed_;  ///< The children whose bytes are in collected_.
  std::string result_;
  std::set<Rank> unconfirmed_;  ///< The children that would lose the result if we left now.
};

}  // namespace hetccl::control
