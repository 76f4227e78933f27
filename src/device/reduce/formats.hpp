// A format says how a data type is held in memory (Element, and a vector of them, Stored), how it is combined (Value),
// and how to get from one to the other. Each writes a single NaN: which of two NaNs an instruction keeps depends on the
// order of its operands, and that is the compiler's choice.
#pragma once

#include <type_traits>

#include "device/reduce/vector.hpp"

namespace hetccl {
namespace {

// NOLINTBEGIN(misc-redundant-expression): x != x finds the NaNs of a vector.

template <class T>
struct Plain {
  using Element = T;
  using Stored = Vector<T>;
  using Value = Vector<T>;

  static Value decode(Stored stored) { return stored; }
  static Stored encode(Value value) {
    if constexpr (std::is_floating_point_v<T>) return value != value ? T(__builtin_nan("")) - Value{} : value;
    return value;
  }
};

struct Bfloat16 {
  using Element = uint16_t;
  using Stored = Shorts;
  using Value = Floats;

  static Value decode(Stored stored) { return Floats(widen(stored) << 16); }
  static Stored encode(Value value) {
    const auto bits = Vector<uint32_t>(Plain<float>::encode(value));
    return toShorts(Words((bits + 0x7fff + (bits >> 16 & 1)) >> 16));
  }
};

#if defined(__AVX2__)
struct Float16 {
  using Element = uint16_t;
  using Stored = Shorts;
  using Value = Floats;

#if defined(__AVX512F__)
  static Value decode(Stored stored) { return _mm512_cvtph_ps(__m256i(stored)); }
  static Stored encode(Value value) { return Shorts(_mm512_cvtps_ph(Plain<float>::encode(value), 0)); }
#else
  static Value decode(Stored stored) { return _mm256_cvtph_ps(__m128i(stored)); }
  static Stored encode(Value value) { return Shorts(_mm256_cvtps_ph(Plain<float>::encode(value), 0)); }
#endif
};
#endif

/// Which codes of a small float are not finite numbers.
enum class Specials {
  ieee,      ///< The top exponent holds the infinities and the NaNs.
  topIsNan,  ///< The greatest magnitude is NaN.
  minusZeroIsNan
};

template <class T, int MantissaBits, int Bias, Specials Kind>
struct SmallFloat {
  using Element = T;
  using Stored = Vector<T, registerBytes / sizeof(float) * sizeof(T)>;
  using Value = Floats;

  static constexpr int signShift = 32 - 8 * sizeof(T);
  static constexpr int32_t sign = 1 << (8 * sizeof(T) - 1);
  static constexpr int32_t smallestNormal = 1 << MantissaBits;
  static constexpr int32_t firstSpecial = Kind == Specials::ieee       ? sign - smallestNormal
                                          : Kind == Specials::topIsNan ? sign - 1
                                                                       : sign;
  static constexpr int32_t nan = Kind == Specials::minusZeroIsNan ? sign
                                 : sizeof(T) == 1                 ? sign - 1
                                                                  : firstSpecial + smallestNormal / 2;
  /// 8-bit floats saturate, and float16 overflows to infinity.
  static constexpr int32_t greatest = sizeof(T) == 1 ? firstSpecial - 1 : firstSpecial;
  static constexpr int dropped = 23 - MantissaBits;
  static constexpr int32_t rebias = (127 - Bias) << 23;
  /// The last bit of this float32 is worth the smallest subnormal, so adding it rounds to a subnormal's code.
  static constexpr int32_t anchor = (127 + 24 - Bias - MantissaBits) << 23;

  static Value decode(Stored stored) {
#if defined(__AVX2__)
    if constexpr (Bias <= 15) return decodeAsFloat16(stored);
#endif
    const Words code = widen(stored);
    const Words magnitude = code & (sign - 1);
    const auto subnormal = Words(Floats(magnitude + anchor) - Floats(Words{} + anchor));
    Words bits = magnitude < smallestNormal ? subnormal : (magnitude << dropped) + rebias;
    if constexpr (Kind == Specials::minusZeroIsNan) {
      bits = code == sign ? Words{} + 0x7fc00000 : bits;
    } else {
      bits = magnitude >= firstSpecial ? bits | 0x7f800000 : bits;
    }
    return Floats(bits | (code & sign) << signShift);
  }

#if defined(__AVX2__)
  /// With its mantissa in the place of a float16's, a code reads as its value over a power of two, subnormals too.
  static Value decodeAsFloat16(Stored stored) {
    constexpr int shift = 10 - MantissaBits;
    const Shorts code = signExtend(stored);
    if constexpr (Kind == Specials::ieee) return Float16::decode(code << shift);
    const auto isNan = Kind == Specials::topIsNan ? (code & uint16_t(nan)) == uint16_t(nan) : code == uint16_t(-nan);
    return Float16::decode((code << shift & 0xbfff) | Shorts(isNan)) * float(1 << (15 - Bias));
  }
#endif

  static Stored encode(Value value) {
    constexpr int32_t limit = (greatest << dropped) + rebias;
    Words bits = Words(value) & 0x7fffffff;
    bits = bits < limit ? bits : Words{} + limit;
    const Words subnormal = Words(Floats(bits) + Floats(Words{} + anchor)) - anchor;
    const Words normal = (bits + ((1 << (dropped - 1)) - 1 - rebias) + (bits >> dropped & 1)) >> dropped;
    const Words magnitude = bits < (smallestNormal << dropped) + rebias ? subnormal : normal;
    Words code = magnitude | (Words(value) >> signShift & sign);
    if constexpr (Kind == Specials::minusZeroIsNan) code = magnitude == 0 ? magnitude : code;
    code = value != value ? Words{} + nan : code;
    if constexpr (sizeof(T) == 1) {
      return toOctets(code);
    } else {
      return toShorts(code);
    }
  }
};

// NOLINTEND(misc-redundant-expression)

#if !defined(__AVX2__)
using Float16 = SmallFloat<uint16_t, 10, 15, Specials::ieee>;
#endif

using Float8e4m3 = SmallFloat<uint8_t, 3, 7, Specials::topIsNan>;
using Float8e5m2 = SmallFloat<uint8_t, 2, 15, Specials::ieee>;
using Float8e4m3Fnuz = SmallFloat<uint8_t, 3, 8, Specials::minusZeroIsNan>;
using Float8e5m2Fnuz = SmallFloat<uint8_t, 2, 16, Specials::minusZeroIsNan>;

}  // namespace
}  // namespace hetccl
