// plugin.h's arithmetic, one element at a time and straight from the definitions. Small floats are rounded by a search
// among all their values, so this shares no trick with the kernels.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/types.hpp"
#include "hetccl/plugin.h"

namespace hetccl::reference {

class SmallFloat {
public:
  enum Kind { ieee, finiteOnly, fnuz };

  SmallFloat(int bits, int mantissaBits, int bias, Kind kind) : sign_(1 << (bits - 1)), kind_(kind) {
    const int unit = 1 << mantissaBits;
    finite_ = kind == ieee ? sign_ - unit : kind == finiteOnly ? sign_ - 1 : sign_;
    // Past the greatest number, a 16-bit float rounds as if its infinity were the next power of two.
    for (uint64_t code = 0; code < finite_ + (bits == 16); ++code) {
      const int exponent = code / unit;
      values_.push_back(std::ldexp(code % unit + (exponent ? unit : 0), std::max(exponent, 1) - bias - mantissaBits));
    }
  }

  float decode(uint64_t code) const {
    const uint64_t magnitude = code % sign_;
    if (kind_ == fnuz && code == sign_) return NAN;
    const float value = magnitude < finite_                     ? values_[magnitude]
                        : kind_ == ieee && magnitude == finite_ ? INFINITY
                                                                : NAN;
    return code >= sign_ ? -value : value;
  }

  uint64_t encode(float value) const {
    if (std::isnan(value)) return kind_ == fnuz ? sign_ : sign_ - 1;
    const double size = std::abs(value);
    uint64_t code = std::lower_bound(values_.begin(), values_.end() - 1, size) - values_.begin();
    if (code > 0) {
      const double middle = (values_[code - 1] + values_[code]) / 2;
      if (size < middle || (size == middle && code % 2 == 1)) --code;
    }
    return std::signbit(value) && (code != 0 || kind_ != fnuz) ? code + sign_ : code;
  }

private:
  uint64_t sign_;
  Kind kind_;
  uint64_t finite_;
  std::vector<double> values_;
};

template <class T, class Bits>
struct Native {
  T decode(uint64_t code) const { return std::bit_cast<T>(Bits(code)); }
  uint64_t encode(T value) const { return std::bit_cast<Bits>(value); }
};

template <class Visitor>
void withFormat(hetcclDataType_t type, Visitor visit) {
  static const SmallFloat small[] = {{16, 10, 15, SmallFloat::ieee},    {16, 7, 127, SmallFloat::ieee},
                                     {8, 3, 7, SmallFloat::finiteOnly}, {8, 2, 15, SmallFloat::ieee},
                                     {8, 3, 8, SmallFloat::fnuz},       {8, 2, 16, SmallFloat::fnuz}};
  switch (type) {
    case hetcclInt8: return visit(Native<int8_t, uint8_t>());
    case hetcclUint8: return visit(Native<uint8_t, uint8_t>());
    case hetcclInt32: return visit(Native<int32_t, uint32_t>());
    case hetcclUint32: return visit(Native<uint32_t, uint32_t>());
    case hetcclInt64: return visit(Native<int64_t, uint64_t>());
    case hetcclUint64: return visit(Native<uint64_t, uint64_t>());
    case hetcclFloat32: return visit(Native<float, uint32_t>());
    case hetcclFloat64: return visit(Native<double, uint64_t>());
    case hetcclFloat16: return visit(small[0]);
    default: return visit(small[1 + type - hetcclBfloat16]);
  }
}

template <class T>
T combine(hetcclRedOp_t op, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (op == hetcclSum) return Wrapping(a) + Wrapping(b);
  if (op == hetcclProd) return Wrapping(a) * Wrapping(b);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? a : b;
  const bool less = a < b || (a == b && std::signbit(a));
  return less == (op == hetcclMin) ? a : b;
}

inline uint64_t codeAt(const void* values, size_t index, size_t size) {
  uint64_t code = 0;
  std::memcpy(&code, static_cast<const char*>(values) + index * size, size);
  return code;
}

/// The first element of `result` that is not what the work should give, or else its count. All NaNs are alike.
inline size_t firstWrong(const hetcclWork& work, const void* result) {
  const size_t size = sizeOf(work.type);
  size_t index = 0;
  withFormat(work.type, [&](const auto& format) {
    const auto scalar = format.decode(codeAt(work.deviceScalar ? work.deviceScalar : &work.scalar, 0, size));
    const auto operand = [&](int input) {
      const auto value = format.decode(codeAt(work.inputs[input], index, size));
      return input == work.scaledInput ? format.decode(format.encode(combine(hetcclProd, value, scalar))) : value;
    };
    for (; index < work.count; ++index) {
      auto value = operand(0);
      for (int input = 1; input < work.inputCount; ++input) value = combine(work.op, value, operand(input));
      if (work.divisor > 1) value /= work.divisor;
      const uint64_t found = codeAt(result, index, size);
      if (std::isnan(value) ? !std::isnan(format.decode(found)) : found != format.encode(value)) return;
    }
  });
  return index;
}

}  // namespace hetccl::reference
