#include "checks.hpp"

#include <numeric>

namespace hetccl::pytorch {

void checkType(const Tensor& input, const Tensor& output) {
  TORCH_CHECK_TYPE(input.scalar_type() == output.scalar_type(),
                   "hetccl: the tensors' types differ: ", input.scalar_type(), " and ", output.scalar_type());
}

void checkShare(const Tensor& share, const Tensor& whole, int times) {
  checkType(share, whole);
  TORCH_CHECK_VALUE(whole.numel() == share.numel() * times, "hetccl: a tensor has ", whole.numel(),
                    " elements, but needs ", times, " x ", share.numel());
}

void checkLength(size_t length, size_t expected) {
  TORCH_CHECK_VALUE(length == expected, "hetccl: a list has ", length, " entries, but needs ", expected);
}

void checkParts(const Tensors& parts, const Tensor& like, int size) {
  checkLength(parts.size(), size);
  for (const Tensor& part : parts) checkType(like, part);
}

const Tensors& equalParts(const std::vector<Tensors>& lists, const Tensor& share, int size) {
  checkLength(only(lists).size(), size);
  for (const Tensor& part : lists[0]) checkShare(share, part, 1);
  return lists[0];
}

Counts countsOfRows(const Tensor& tensor, const std::vector<int64_t>& rows, int size) {
  TORCH_CHECK_VALUE(tensor.dim() > 0, "hetccl: a scalar cannot be split among ranks");
  if (rows.empty()) {
    TORCH_CHECK_VALUE(tensor.size(0) % size == 0, "hetccl: ", tensor.size(0), " rows do not divide among ", size,
                      " ranks");
    return Counts(size, tensor.numel() / size);
  }
  checkLength(rows.size(), size);
  const bool inRange = std::all_of(rows.begin(), rows.end(), [&](int64_t n) { return n >= 0 && n <= tensor.size(0); });
  TORCH_CHECK_VALUE(inRange && std::reduce(rows.begin(), rows.end()) == tensor.size(0), "hetccl: the split sizes [",
                    c10::Join(", ", rows), "] do not divide ", tensor.size(0), " rows");
  Counts counts;
  for (const int64_t n : rows) counts.push_back(n == 0 ? 0 : tensor.numel() / tensor.size(0) * n);
  return counts;
}

}  // namespace hetccl::pytorch
