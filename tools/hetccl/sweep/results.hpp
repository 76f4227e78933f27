#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "plan/tuning.hpp"
#include "sweep/measure.hpp"

namespace hetccl::sweep {

struct Cell {
  Contender contender;
  std::string algorithm;  ///< What the schedule came to: auto chooses one, and bruck gives way if its blocks are large.
  Measurement measured;
};

/// All contenders in one scenario.
struct Heat {
  Scenario scenario;
  std::vector<Cell> cells;

  /// The paced schedule with the least median. `auto` keeps its place unless another is clearly better.
  const Cell& winner() const;
};

std::string headingOf(const Scenario& scenario);
/// `number` counts from 1 to `total`, over the whole sweep.
std::string rowOf(const Scenario& scenario, const Cell& cell, size_t number, size_t total);

nlohmann::ordered_json toJson(const Topology& topology, std::span<const Heat> heats, bool checked);

/// The winners of uniform traffic.
Tuning tuningOf(std::span<const Heat> heats);

}  // namespace hetccl::sweep
