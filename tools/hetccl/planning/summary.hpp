#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "planning/study.hpp"

namespace hetccl::planning {

/// For people. Its length does not grow with the topology.
std::string toText(const Study& study);

/// Complete, for programs.
nlohmann::ordered_json toJson(const Study& study);

/// The page draws no job with more ranks.
inline constexpr int mostRanksDrawn = 128;

/// What the page draws: the same, with the transfers of each phase.
nlohmann::ordered_json toPicture(const Study& study);

}  // namespace hetccl::planning
