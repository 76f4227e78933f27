#pragma once

#include "bench/options.hpp"

namespace hetccl::bench {

/// Joins the launcher's job and measures; rank 0 reports. Returns whether every result was right.
bool runAsRank(const Options& options);

}  // namespace hetccl::bench
