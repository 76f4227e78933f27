#include "sweep/results.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/units.hpp"

namespace hetccl::sweep {
namespace {

using Json = nlohmann::ordered_json;

std::string tableRow(const auto&... cells) {
  return fmt::format("{:>9}  {:22} {:>6} {:>10} {:>10} {:>10} {:>7} {:>6} {:>10} {:>10} {:>11} {:>7} {:>5}\n",
                     cells...);
}

std::string_view nameOf(const Scenario& scenario) { return demandNames[static_cast<size_t>(scenario.demand)]; }

Json cellJson(const Scenario& scenario, const Cell& cell, bool checked) {
  const Measurement& measured = cell.measured;
  return {{"schedule", toString(cell.contender.schedule)},
          {"algorithm", cell.algorithm},
          {"pacing", cell.contender.pacing},
          {"calls", measured.calls},
          {"median_us", measured.median.count() * 1e6},
          {"p95_us", measured.p95.count() * 1e6},
          {"p99_us", measured.p99.count() * 1e6},
          {"ratio_to_bound", scenario.bound ? Json(measured.median / *scenario.bound) : Json()},
          {"peak_fan_in", static_cast<size_t>(measured.fanIn)},
          {"peak_staged_bytes", static_cast<size_t>(measured.stagedBytes)},
          {"peak_granted_bytes", static_cast<size_t>(measured.grantedBytes)},
          {"credit_wait_us", measured.creditWait.count() * 1e6},
          {"retransmissions", measured.retransmissions},
          {"wrong", checked ? Json(static_cast<size_t>(measured.wrong)) : Json()}};
}

}  // namespace

const Cell& Heat::winner() const {
  constexpr double noise = 1.03;
  const Cell& best = *std::ranges::min_element(
      cells, {}, [](const Cell& cell) { return std::pair(!cell.contender.pacing, cell.measured.median); });
  const auto automatic = std::ranges::find_if(cells, [&](const Cell& cell) {
    const bool asGood = cell.algorithm == best.algorithm || cell.measured.median <= noise * best.measured.median;
    return cell.contender.pacing && cell.contender.schedule.kind == AlltoAllSchedule::Kind::automatic && asGood;
  });
  return automatic == cells.end() ? best : *automatic;
}

std::string headingOf(const Scenario& scenario) {
  std::string text =
      fmt::format("\n# {} traffic, {} a pair", nameOf(scenario), bytesText(static_cast<double>(scenario.blockBytes)));
  if (scenario.demand == Demand::recorded) text += " on average";
  if (scenario.demand == Demand::hotSpot) text += fmt::format(" and {} times that to rank 0", hotFactor);
  if (scenario.demand == Demand::straggler) text += ", the last rank late by " + secondsText(scenario.delay.count());
  if (scenario.bound) text += "; the bandwidth bound is " + secondsText(scenario.bound->count());
  return text + '\n' +
         tableRow("", "schedule", "pacing", "median", "p95", "p99", "/ bound", "fan-in", "staged", "granted",
                  "credit wait", "resent", "wrong");
}

std::string rowOf(const Scenario& scenario, const Cell& cell, size_t number, size_t total) {
  const Measurement& measured = cell.measured;
  const std::string schedule = toString(cell.contender.schedule);
  return tableRow(fmt::format("{}/{}", number, total),
                  cell.algorithm == schedule ? schedule : fmt::format("{} ({})", schedule, cell.algorithm),
                  cell.contender.pacing ? "on" : "off", secondsText(measured.median.count()),
                  secondsText(measured.p95.count()), secondsText(measured.p99.count()),
                  scenario.bound ? fmt::format("{:.2f}", measured.median / *scenario.bound) : "-",
                  measured.fanIn > 0 ? fmt::format("{}", measured.fanIn) : "-", bytesText(measured.stagedBytes),
                  bytesText(measured.grantedBytes), secondsText(measured.creditWait.count()),
                  fmt::format("{:.1f}", measured.retransmissions), measured.wrong);
}

Json toJson(const Topology& topology, std::span<const Heat> heats, bool checked) {
  Json json{{"version", 1}, {"ranks", topology.size()}, {"hosts", topology.hosts.size()}};
  for (const Heat& heat : heats) {
    const Scenario& scenario = heat.scenario;
    Json results = Json::array();
    for (const Cell& cell : heat.cells) results.push_back(cellJson(scenario, cell, checked));
    json["scenarios"].push_back({{"traffic", nameOf(scenario)},
                                 {"block_bytes", scenario.blockBytes},
                                 {"delay_us", scenario.delay.count() * 1e6},
                                 {"bound_us", scenario.bound ? Json(scenario.bound->count() * 1e6) : Json()},
                                 {"winner", toString(heat.winner().contender.schedule)},
                                 {"results", results}});
  }
  return json;
}

Tuning tuningOf(std::span<const Heat> heats) {
  Tuning tuning;
  for (const Heat& heat : heats) {
    if (heat.scenario.demand != Demand::uniform) continue;
    tuning.rules.push_back({heat.scenario.blockBytes, heat.winner().contender.schedule});
  }
  return tuning;
}

}  // namespace hetccl::sweep
