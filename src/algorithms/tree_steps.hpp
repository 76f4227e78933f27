#pragma once

#include "algorithms/pipeline.hpp"
#include "algorithms/tree.hpp"

namespace hetccl {

/// Adds what one rank does in one interval's tree.
void addTreeSteps(const Job& job, const Call& call, const TreeStyle& style, const Interval& interval, Rank self,
                  FlowSteps& steps);

}  // namespace hetccl
