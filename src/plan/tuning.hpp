#pragma once

#include <vector>

#include "base/settings.hpp"

namespace hetccl {

/// The all-to-all schedules that a sweep found to be best. They replace the choices of `auto`.
struct Tuning {
  struct Rule {
    size_t blockBytes;  ///< The bytes for each pair at which it was measured.
    AlltoAllSchedule schedule;
  };

  std::vector<Rule> rules;
};

}  // namespace hetccl
