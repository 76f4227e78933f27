#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/station.hpp"

namespace hetccl::control {

/// An all-gather up the tree and down again. No rank can start the next before it has the result of this one, so
/// messages need no numbers.
class TreeGather {
public:
  /// `linkTo` returns null for a rank that we have no link to.
  TreeGather(Station& station, std::function<Connection*(Rank)> linkTo);

  /// On the caller's thread.
  std::vector<std::string> run(std::unique_lock<std::mutex>& lock, std::string_view mine);

  void received(Connection& link, Message kind, std::string_view payload);
  void advance();

private:
  enum class Stage { idle, collecting, awaitingResult, confirming };

  void spread(std::string_view result);
  void requireLink(Rank peer);
  std::optional<Rank> lateChild() const;
  std::vector<std::string> unpack(std::string_view result) const;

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
