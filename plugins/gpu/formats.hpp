// The arithmetic of one element. It uses no vendor's types or intrinsics, so the host runs the very same code.
#pragma once

#include <hetccl/hetccl.h>

#include <cstdint>
#include <type_traits>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define HETCCL_DEVICE_CODE __device__ inline
#define HETCCL_UNROLL _Pragma("unroll")
#else
#define HETCCL_DEVICE_CODE inline
#define HETCCL_UNROLL
#endif

namespace hetccl::gpu {

template <class To, class From>
HETCCL_DEVICE_CODE To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

/// A format stores an element as `Bits` and computes with it as `Value`. This one is a type of the language.
template <class T, class Unsigned>
struct Plain {
  using Bits = Unsigned;
  using Value = T;
  static HETCCL_DEVICE_CODE Value decode(Bits bits) { return bitCast<Value>(bits); }
  static HETCCL_DEVICE_CODE Bits encode(Value value) { return bitCast<Bits>(value); }
};

enum class Specials {
  ieee,  ///< The largest exponent holds the infinities and the NaNs.
  ocp,   ///< No infinity. The largest magnitude is NaN.
  fnuz,  ///< No infinity. The pattern of -0 is NaN.
};

/// A float of 8 or 16 bits. It relies on float32 keeping its subnormals.
template <class Unsigned, int mantissaBits, int bias, Specials specials>
struct SmallFloat {
  using Bits = Unsigned;
  using Value = float;

  static constexpr int signShift = 32 - 8 * sizeof(Bits);
  static constexpr int droppedBits = 23 - mantissaBits;
  static constexpr uint32_t signBit = 0x80000000U >> signShift;
  static constexpr uint32_t allOnes = signBit - 1;
  static constexpr uint32_t infinity = allOnes >> mantissaBits << mantissaBits;
  static constexpr uint32_t largest = specials == Specials::ieee  ? infinity - 1
                                      : specials == Specials::ocp ? allOnes - 1
                                                                  : allOnes;
  static constexpr uint32_t overflow = sizeof(Bits) == 1 ? largest : infinity;
  static constexpr uint32_t nan = specials == Specials::fnuz ? signBit : allOnes;

  static constexpr uint32_t floatInfinity = 0x7f800000;
  static constexpr uint32_t floatNan = 0x7fffffff;

  static HETCCL_DEVICE_CODE float decode(Bits bits) {
    const uint32_t sign = (bits & signBit) << signShift;
    const uint32_t magnitude = bits & allOnes;
    if (specials == Specials::ieee && magnitude == infinity) return bitCast<float>(sign | floatInfinity);
    if (specials == Specials::fnuz ? bits == nan : magnitude > largest) return bitCast<float>(floatNan);
    return bitCast<float>(sign | magnitude << droppedBits) * bitCast<float>(powerOfTwo(127 - bias));
  }

  static HETCCL_DEVICE_CODE Bits encode(float value) {
    const auto bits = bitCast<uint32_t>(value);
    const uint32_t absolute = bits & 0x7fffffff;
    if (absolute > floatInfinity) return nan;
    const uint32_t magnitude = absolute < powerOfTwo(1 - bias) ? roundSubnormal(absolute) : roundNormal(absolute);
    if (specials == Specials::fnuz && magnitude == 0) return 0;
    return (bits ^ absolute) >> signShift | (magnitude < overflow ? magnitude : uint32_t{overflow});
  }

private:
  static HETCCL_DEVICE_CODE uint32_t powerOfTwo(int exponent) { return static_cast<uint32_t>(exponent + 127) << 23; }

  static HETCCL_DEVICE_CODE uint32_t roundNormal(uint32_t absolute) {
    const uint32_t rebiased = absolute - ((127U - bias) << 23);
    const uint32_t odd = rebiased >> droppedBits & 1;
    return (rebiased + (1U << (droppedBits - 1)) - 1 + odd) >> droppedBits;
  }

  /// The last place of `anchor` is worth one subnormal step, so adding it does the rounding.
  static HETCCL_DEVICE_CODE uint32_t roundSubnormal(uint32_t absolute) {
    const uint32_t anchor = powerOfTwo(1 - bias + droppedBits);
    return bitCast<uint32_t>(bitCast<float>(absolute) + bitCast<float>(anchor)) - anchor;
  }
};

using Float16 = SmallFloat<uint16_t, 10, 15, Specials::ieee>;
using Bfloat16 = SmallFloat<uint16_t, 7, 127, Specials::ieee>;
using Float8e4m3 = SmallFloat<uint8_t, 3, 7, Specials::ocp>;
using Float8e5m2 = SmallFloat<uint8_t, 2, 15, Specials::ieee>;
using Float8e4m3Fnuz = SmallFloat<uint8_t, 3, 8, Specials::fnuz>;
using Float8e5m2Fnuz = SmallFloat<uint8_t, 2, 16, Specials::fnuz>;

/// The unsigned type in which sums and products of T wrap, or that holds the bits of a float T.
template <class T>
using WordOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <hetcclRedOp_t op, class T>
HETCCL_DEVICE_CODE T combine(T a, T b) {
  if constexpr (op == hetcclSum || op == hetcclProd) {
    using Operand = std::conditional_t<std::is_integral_v<T>, WordOf<T>, T>;
    const auto x = static_cast<Operand>(a);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    const auto y = static_cast<Operand>(b);  // NOLINT(bugprone-signed-char-misuse)
    return static_cast<T>(op == hetcclSum ? x + y : x * y);
  } else {
    if constexpr (std::is_floating_point_v<T>) {
      if (a != a) return a;  // NOLINT(misc-redundant-expression): a NaN, in words that every compiler takes
      // Equal values differ at most in the sign of zero.
      const auto x = bitCast<WordOf<T>>(a);
      const auto y = bitCast<WordOf<T>>(b);
      if (a == b) return bitCast<T>(op == hetcclMax ? x & y : x | y);
    }
    return (op == hetcclMax ? a > b : a < b) ? a : b;
  }
}

template <class T>
HETCCL_DEVICE_CODE T divide(T value, int divisor) {
  // An 8-bit value is promoted to int, since the divisor may not fit its type.
  return static_cast<T>(value / static_cast<decltype(+value)>(divisor));
}

}  // namespace hetccl::gpu
