// What a call's arguments must be. Each check raises the cause before anything has been issued.
#pragma once

#include "shares.hpp"

namespace hetccl::pytorch {

template <class T>
const T& only(const std::vector<T>& list) {
  TORCH_CHECK_VALUE(list.size() == 1, "hetccl: a rank has one device, so it passes one tensor or list, not ",
                    list.size());
  return list[0];
}

void checkType(const Tensor& input, const Tensor& output);
/// `whole` must hold `times` as much as `share`.
void checkShare(const Tensor& share, const Tensor& whole, int times);
void checkLength(size_t length, size_t expected);
/// A list with one part for each rank, of any sizes.
void checkParts(const Tensors& parts, const Tensor& like, int size);
/// A list with one part for each rank, all like `share`.
const Tensors& equalParts(const std::vector<Tensors>& lists, const Tensor& share, int size);
/// The elements that go with each rank's rows of `tensor`. No rows at all mean equal shares.
Counts countsOfRows(const Tensor& tensor, const std::vector<int64_t>& rows, int size);

}  // namespace hetccl::pytorch
