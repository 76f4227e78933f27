#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "bench/options.hpp"
#include "sweep/matrix.hpp"

namespace hetccl::sweep {

enum class Demand { uniform, hotSpot, straggler, recorded };

/// By Demand.
inline constexpr std::array<std::string_view, 4> demandNames = {"uniform", "hot-spot", "straggler", "matrix"};

/// In hot-spot traffic, rank 0 gets so many times as much from each sender as the others do.
inline constexpr size_t hotFactor = 4;

/// As they were typed.
struct Arguments {
  bool wanted = false;
  std::string traffic;
  std::string schedules;
  std::string matrix;
  double delayMs = 5;
  double gbps = 0;
  std::string tuning;
  std::string html;
};

struct Options {
  /// Throws if they make no sense together. Unless `sized`, the sweep picks a small and a large size.
  Options(const Arguments& typed, const bench::Options& common, bool sized);

  Arguments typed;
  bench::Options common;
  std::vector<Demand> demands;
  std::vector<AlltoAllSchedule> schedules;  ///< Empty: all that differ on this job.
  Matrix matrix;
};

/// Joins the launcher's job. Returns whether every result was right.
bool runAsRank(const Options& options);

}  // namespace hetccl::sweep
