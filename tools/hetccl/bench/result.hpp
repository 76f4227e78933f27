#pragma once

#include <cstdint>
#include <optional>

#include "check/call.hpp"

namespace hetccl::bench {

/// Times are the slowest rank's, in microseconds for one call.
struct Timing {
  double mean = 0;                ///< Of calls that are issued back to back.
  std::optional<uint64_t> wrong;  ///< Elements, on all ranks together. Nothing if they were not checked.
};

/// Of out-of-place calls that are each waited for.
struct Percentiles {
  double median = 0;
  double p95 = 0;
  double p99 = 0;
};

struct Result {
  checking::Call call;
  int iterations = 0;
  Timing outOfPlace;
  std::optional<Timing> inPlace;
  Percentiles percentiles;

  uint64_t wrong() const { return outOfPlace.wrong.value_or(0) + (inPlace ? inPlace->wrong.value_or(0) : 0); }
};

}  // namespace hetccl::bench
