#pragma once

#include <ATen/core/Tensor.h>
#include <hetccl/hetccl.h>

#include <array>
#include <optional>

namespace hetccl::pytorch {

/// PyTorch's type for each hetcclDataType_t.
inline constexpr std::array<at::ScalarType, hetcclNumTypes> scalarTypes{at::kChar,
                                                                        at::kByte,
                                                                        at::kInt,
                                                                        at::kUInt32,
                                                                        at::kLong,
                                                                        at::kUInt64,
                                                                        at::kHalf,
                                                                        at::kFloat,
                                                                        at::kDouble,
                                                                        at::kBFloat16,
                                                                        at::kFloat8_e4m3fn,
                                                                        at::kFloat8_e5m2,
                                                                        at::kFloat8_e4m3fnuz,
                                                                        at::kFloat8_e5m2fnuz};

inline std::optional<hetcclDataType_t> dataTypeOf(at::ScalarType type) {
  const auto* found = std::find(scalarTypes.begin(), scalarTypes.end(), type);
  if (found == scalarTypes.end()) return std::nullopt;
  return hetcclDataType_t(found - scalarTypes.begin());
}

/// A set of enumerators, as the plugin interface has them.
inline uint32_t bitSet(std::initializer_list<int> members) {
  uint32_t bits = 0;
  for (const int member : members) bits |= uint32_t{1} << member;
  return bits;
}

/// A dense tensor as the C API sees it. A type that hetccl lacks travels as bytes.
struct Buffer {
  explicit Buffer(const at::Tensor& dense) : data(dense.data_ptr()) {
    const auto known = dataTypeOf(dense.scalar_type());
    type = known.value_or(hetcclUint8);
    perElement = known ? 1 : dense.element_size();
    count = dense.numel() * perElement;
  }

  void* data;
  hetcclDataType_t type;
  size_t perElement;  ///< Values of `type` in one element of the tensor.
  size_t count;
};

}  // namespace hetccl::pytorch
