#pragma once

#include <hetccl/hetccl.hpp>

#include "sweep/cells.hpp"

namespace hetccl::sweep {

struct Measurement {
  size_t calls = 0;
  // Each call counts with its slowest rank.
  Seconds median{};
  Seconds p95{};
  Seconds p99{};
  // The most on any rank.
  double fanIn = 0;
  double stagedBytes = 0;
  double grantedBytes = 0;
  Seconds creditWait{};  ///< In one call, summed over the rank's links.
  // On all ranks together.
  double retransmissions = 0;  ///< In one call.
  double wrong = 0;
};

/// All ranks call it together, and get the same result. It makes a communicator of its own, whose counters see nothing
/// else, and checks the result of every timed call.
Measurement measure(const Communicator& world, const bench::Options& options, const Scenario& scenario,
                    const Contender& contender);

}  // namespace hetccl::sweep
