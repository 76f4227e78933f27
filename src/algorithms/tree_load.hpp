#pragma once

#include <span>

#include "algorithms/load.hpp"
#include "algorithms/tree.hpp"

namespace hetccl {

/// What the trees of these intervals ask together. It visits every rank of every tree.
Load countTreeLoad(const Job& job, const TreeStyle& style, std::span<const Interval> intervals);

/// At least as much, from a visit to each cluster of each tree.
Load boundTreeLoad(const Job& job, const TreeStyle& style, std::span<const Interval> intervals);

}  // namespace hetccl
