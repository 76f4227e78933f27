#pragma once

#include "operation.hpp"

namespace hetccl::pytorch {

/// Who gets which part of a reduction's result.
struct Delivery {
  enum class Kind { everyone, root, shares };
  Kind kind = Kind::everyone;
  int root = 0;
  std::vector<size_t> shares;  ///< Each rank's elements. Empty if they are equal.
};

/// Adds a reduction of any type and operator to `operation`. `input` and `output` are buffers of the operation, and a
/// rank that gets nothing passes its input as both.
void addReduction(Operation& operation, const Tensor& input, const Tensor& output, const c10d::ReduceOp& op,
                  Delivery delivery);

}  // namespace hetccl::pytorch
