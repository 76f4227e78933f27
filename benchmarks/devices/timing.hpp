#pragma once

#include <algorithm>
#include <array>

#include "base/backoff.hpp"

namespace hetccl {

/// Microseconds for one call: the median of several batches, which each take about a millisecond or one call.
template <class Work>
double microsecondsOf(Work work) {
  std::array<double, 9> batches{};
  for (double& batch : batches) {
    const auto start = Clock::now();
    int calls = 0;
    for (; Clock::now() - start < std::chrono::milliseconds(1); ++calls) work();
    batch = std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
  }
  std::ranges::sort(batches);
  return batches[batches.size() / 2];
}

}  // namespace hetccl
