#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sweep/sweep.hpp"

namespace hetccl::sweep {
namespace {

Demand parseDemand(const std::string& typed) {
  std::string name = lowerCase(typed);
  if (name == "hotspot" || name == "hot_spot") name = "hot-spot";
  const auto* known = std::find(demandNames.begin(), demandNames.end() - 1, name);
  if (*known != name || known == demandNames.end() - 1) {
    throw Error(hetcclInvalidArgument, "--traffic takes uniform, hot-spot and straggler, not '{}'", typed);
  }
  return static_cast<Demand>(known - demandNames.begin());
}

}  // namespace

Options::Options(const Arguments& typed, const bench::Options& common, bool sized) : typed(typed), common(common) {
  if (common.kind != checking::Kind::alltoAll && common.kind != checking::Kind::alltoAllv) {
    throw Error(hetcclInvalidArgument, "--sweep compares the schedules of alltoall, and of no other collective");
  }
  if (common.types.size() > 1) throw Error(hetcclInvalidArgument, "--sweep takes one type, not all");
  if (!sized) this->common.sizes.clear();

  for (const std::string& name : splitAt(typed.traffic, ",")) demands.push_back(parseDemand(name));
  for (const std::string& name : splitAt(typed.schedules, ",")) schedules.push_back(parseSchedule(name));
  if (!typed.matrix.empty()) {
    matrix = loadMatrix(typed.matrix);
    demands.push_back(Demand::recorded);
  }
  if (demands.empty()) demands = {Demand::uniform, Demand::hotSpot, Demand::straggler};
  if (!typed.tuning.empty() && std::ranges::count(demands, Demand::uniform) == 0) {
    throw Error(hetcclInvalidArgument,
                "--save-tuning needs --traffic uniform, since a tuning file chooses by the size of equal blocks");
  }
}

}  // namespace hetccl::sweep
