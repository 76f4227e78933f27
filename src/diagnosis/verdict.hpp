#pragma once

#include <array>
#include <string_view>

#include "diagnosis/snapshot.hpp"

namespace hetccl {

/// From the least telling to the most.
enum class Verdict { none, congestion, slowRank, application, headOfLine, deadlock };

inline constexpr std::array<std::string_view, 6> verdictNames = {
    "none", "congestion", "slow rank", "application", "head-of-line blocking", "deadlock"};

struct Finding {
  Verdict verdict = Verdict::none;
  std::string text;
  /// Ranks of the stalled call's communicator whose answers could change the finding.
  std::vector<Rank> toAsk;
};

/// Follows the waits from a stalled call of `stalled`, through any communicators, to a rank that waits for nobody or
/// to a cycle. The snapshots may hold anything.
Finding explainStall(const Snapshots& known, const Snapshot& stalled, const Snapshot::Wait& wait);

/// Why calls that did end were slow, from the recent calls of one communicator's ranks.
Finding explainPace(const std::vector<const Snapshot*>& ranks);

}  // namespace hetccl
