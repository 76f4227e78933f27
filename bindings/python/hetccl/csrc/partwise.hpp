// A list of tensors is normally packed into one buffer, which costs a device next to nothing. On a CPU it would cost
// several times the collective, so a group of CPU ranks moves large parts from and to where they lie.
#pragma once

#include "operation.hpp"

namespace hetccl::pytorch {

/// For a part of this size, or of this size on average.
inline bool goesPartwise(const Operation& operation, size_t bytes) {
  return operation.group().onlyHosts && bytes >= (512 << 10);
}
bool goesPartwise(const Operation& operation, const Tensors& parts);

/// A broadcast from each rank, or an exchange between two.
void addPartwiseAllGather(Operation& operation, const Tensors& outputs, const Tensor& input);
/// A reduction to each rank.
void addPartwiseReduceScatter(Operation& operation, const Tensor& output, const Tensors& inputs,
                              const c10d::ReduceOp& op);
/// An AlltoAllv whose offsets reach from one tensor to the others. A part is undefined where nothing moves.
void addPartwiseExchange(Operation& operation, Tensors outputs, Tensors inputs, at::ScalarType type);

}  // namespace hetccl::pytorch
