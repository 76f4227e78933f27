#include "check/number.hpp"

#include <algorithm>
#include <cmath>

#include "base/types.hpp"

namespace hetccl::checking {
namespace {

enum class Specials {
  ieee,    ///< The top exponent holds infinity and NaN.
  oneNan,  ///< Only all ones is NaN.
  nanIsMinusZero,
};

struct FloatFormat {
  int mantissa = 0;  ///< Stored bits. 0: an integer.
  int bias = 0;
  Specials specials = Specials::ieee;
};

FloatFormat formatOf(hetcclDataType_t type) {
  switch (type) {
    case hetcclFloat16: return {10, 15};
    case hetcclFloat32: return {23, 127};
    case hetcclFloat64: return {52, 1023};
    case hetcclBfloat16: return {7, 127};
    case hetcclFloat8e4m3: return {3, 7, Specials::oneNan};
    case hetcclFloat8e5m2: return {2, 15};
    case hetcclFloat8e4m3Fnuz: return {3, 8, Specials::nanIsMinusZero};
    case hetcclFloat8e5m2Fnuz: return {2, 16, Specials::nanIsMinusZero};
    default: return {};
  }
}

int widthOf(hetcclDataType_t type) { return static_cast<int>(8 * sizeOf(type)); }
Bits signBit(hetcclDataType_t type) { return Bits{1} << (widthOf(type) - 1); }

long double floatToNumber(hetcclDataType_t type, Bits bits) {
  const auto [mantissa, bias, specials] = formatOf(type);
  const Bits sign = signBit(type);
  const Bits hidden = Bits{1} << mantissa;
  const Bits magnitude = bits & (sign - 1);
  const Bits fraction = magnitude % hidden;
  const int exponent = static_cast<int>(magnitude >> mantissa);

  long double number = std::ldexp(static_cast<long double>(exponent ? hidden + fraction : fraction),
                                  std::max(exponent, 1) - bias - mantissa);
  if (specials == Specials::ieee && magnitude >= sign - hidden) number = fraction ? NAN : INFINITY;
  if (specials == Specials::oneNan && magnitude == sign - 1) number = NAN;
  if (specials == Specials::nanIsMinusZero && bits == sign) number = NAN;
  return bits & sign ? -number : number;
}

Bits numberToFloat(hetcclDataType_t type, long double number) {
  const auto [mantissa, bias, specials] = formatOf(type);
  if (std::isnan(number)) return specials == Specials::nanIsMinusZero ? signBit(type) : signBit(type) - 1;
  const int exponent = number == 0 ? 1 - bias : std::max(std::ilogb(number), 1 - bias);
  // The hidden bit, and a carry from rounding, both add to the exponent's field.
  const auto significand = static_cast<Bits>(std::nearbyint(std::ldexp(std::fabs(number), mantissa - exponent)));
  const Bits magnitude = (static_cast<Bits>(exponent + bias - 1) << mantissa) + significand;
  if (magnitude == 0 && specials == Specials::nanIsMinusZero) return 0;
  return std::signbit(number) ? magnitude | signBit(type) : magnitude;
}

}  // namespace

bool isFloat(hetcclDataType_t type) { return formatOf(type).mantissa > 0; }

bool isUnsigned(hetcclDataType_t type) { return type == hetcclUint8 || type == hetcclUint32 || type == hetcclUint64; }

int precision(hetcclDataType_t type) {
  return isFloat(type) ? formatOf(type).mantissa + 1 : widthOf(type) - (isUnsigned(type) ? 0 : 1);
}

Bits truncate(hetcclDataType_t type, Bits bits) { return bits & (2 * signBit(type) - 1); }

long double toNumber(hetcclDataType_t type, Bits bits) {
  if (isFloat(type)) return floatToNumber(type, bits);
  const bool negative = !isUnsigned(type) && (bits & signBit(type));
  return negative ? -static_cast<long double>(truncate(type, -bits)) : static_cast<long double>(bits);
}

Bits toBits(hetcclDataType_t type, long double number) {
  if (isFloat(type)) return numberToFloat(type, number);
  const auto magnitude = static_cast<Bits>(std::fabs(number));
  return truncate(type, number < 0 ? -magnitude : magnitude);
}

}  // namespace hetccl::checking
