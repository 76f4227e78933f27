// hetcclWork, for every type and op in one kernel: some drivers take seconds to compile each.
// A block is 16 elements. Every branch but the one for the last block goes the same way in all work items.

#pragma OPENCL FP_CONTRACT OFF

// As in hetccl.h.
enum { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16, E4M3, E5M2, E4M3FNUZ, E5M2FNUZ };
enum { SUM, PROD, MAX, MIN };

// As KernelWork in reducer.hpp.
typedef struct {
  ulong inputs[32];
  ulong outputs[32];
  ulong count;
  ulong blocksPerItem;
  ulong scalar;
  ulong scalarAddress;
  int inputCount, outputCount, type, op, divisor, scaledInput;
} Work;

#define INLINE static inline __attribute__((always_inline))

// load_T and store_T move the first n elements of a block, at any alignment.
#define ACCESS(T)                                                                        \
  typedef struct __attribute__((packed)) {                                               \
    T##16 all;                                                                           \
  } Unaligned_##T;                                                                       \
  typedef union {                                                                        \
    T##16 all;                                                                           \
    uchar bytes[16 * sizeof(T)];                                                         \
  } Bytes_##T;                                                                           \
  static T##16 loadPart_##T(__global const uchar* from, uint n) {                        \
    Bytes_##T block = {(T##16)0};                                                        \
    for (uint i = 0; i < n * sizeof(T); ++i) block.bytes[i] = from[i];                   \
    return block.all;                                                                    \
  }                                                                                      \
  INLINE T##16 load_##T(ulong base, ulong at, uint n) {                                  \
    __global const uchar* from = (__global const uchar*)(base + at * sizeof(T));         \
    return n == 16 ? ((__global const Unaligned_##T*)from)->all : loadPart_##T(from, n); \
  }                                                                                      \
  static void storePart_##T(T##16 value, __global uchar* to, uint n) {                   \
    const Bytes_##T block = {value};                                                     \
    for (uint i = 0; i < n * sizeof(T); ++i) to[i] = block.bytes[i];                     \
  }                                                                                      \
  INLINE void store_##T(T##16 value, ulong base, ulong at, uint n) {                     \
    __global uchar* to = (__global uchar*)(base + at * sizeof(T));                       \
    if (n == 16)                                                                         \
      ((__global Unaligned_##T*)to)->all = value;                                        \
    else                                                                                 \
      storePart_##T(value, to, n);                                                       \
  }
ACCESS(uchar)
ACCESS(ushort)
ACCESS(uint)
ACCESS(ulong)

// The floats of 8 and 16 bits, except bfloat16.
typedef struct {
  int sign, mantissaBits, bias, firstSpecial, greatest, nan;
} Small;

INLINE Small smallFormat(int type) {
  switch (type) {
    case FLOAT16: return (Small){0x8000, 10, 15, 0x7c00, 0x7c00, 0x7e00};
    case E4M3: return (Small){0x80, 3, 7, 0x7f, 0x7e, 0x7f};
    case E5M2: return (Small){0x80, 2, 15, 0x7c, 0x7b, 0x7f};
    case E4M3FNUZ: return (Small){0x80, 3, 8, 0x80, 0x7f, 0x80};
    default: return (Small){0x80, 2, 16, 0x80, 0x7f, 0x80};
  }
}

// The last bit of this float is worth the smallest subnormal, so adding it rounds to a subnormal's code.
INLINE int anchorOf(Small f) { return (127 + 24 - f.bias - f.mantissaBits) << 23; }

INLINE float16 decodeSmall(int16 code, Small f) {
  const int16 magnitude = code & (f.sign - 1);
  const int16 subnormal = as_int16(as_float16(magnitude + anchorOf(f)) - as_float(anchorOf(f)));
  const int16 normal = (magnitude << (23 - f.mantissaBits)) + ((127 - f.bias) << 23);
  int16 bits = magnitude < (1 << f.mantissaBits) ? subnormal : normal;
  bits |= ((magnitude >= f.firstSpecial) & 0x7f800000) | ((code == f.nan) & 0x7fc00000);
  return as_float16(bits | ((code >= f.sign) & INT_MIN));
}

INLINE int16 encodeSmall(float16 value, Small f) {
  const int dropped = 23 - f.mantissaBits, rebias = (127 - f.bias) << 23;
  const int16 limit = (f.greatest << dropped) + rebias;
  int16 bits = as_int16(value) & INT_MAX;
  bits = bits < limit ? bits : limit;
  const int16 subnormal = as_int16(as_float16(bits) + as_float(anchorOf(f))) - anchorOf(f);
  const int16 normal = (bits + ((1 << (dropped - 1)) - 1 - rebias) + (bits >> dropped & 1)) >> dropped;
  int16 code = (bits < (1 << 23) + rebias ? subnormal : normal) | ((as_int16(value) < 0) & f.sign);
  code = code == f.nan ? (int16)0 : code;  // Only where NaN has the code of -0.
  return value != value ? (int16)f.nan : code;
}

INLINE int16 encodeBfloat16(float16 value) {
  const uint16 bits = value != value ? (uint16)0x7fc00000 : as_uint16(value);
  return as_int16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#define INTEGER_COMBINE(V, U)                             \
  INLINE V combine_##V(V a, V b, int op) {                \
    if (op == SUM) return as_##V(as_##U(a) + as_##U(b));  \
    if (op == PROD) return as_##V(as_##U(a) * as_##U(b)); \
    return op == MAX ? (a > b ? a : b) : (a < b ? a : b); \
  }
// The two orders of a minimum differ only for zeros and NaNs, where the union of their bits is -0 or a NaN.
#define FLOAT_COMBINE(V, U)                                                                      \
  INLINE V least_##V(V a, V b) { return as_##V(as_##U(a < b ? a : b) | as_##U(b < a ? b : a)); } \
  INLINE V combine_##V(V a, V b, int op) {                                                       \
    if (op == SUM) return a + b;                                                                 \
    if (op == PROD) return a * b;                                                                \
    return op == MAX ? -least_##V(-a, -b) : least_##V(a, b);                                     \
  }
INTEGER_COMBINE(int16, uint16)
INTEGER_COMBINE(uint16, uint16)
INTEGER_COMBINE(long16, ulong16)
INTEGER_COMBINE(ulong16, ulong16)
FLOAT_COMBINE(float16, uint16)

// The commonest work, whose few operands stay in registers.
INLINE bool isPlainSum(const Work* w) {
  return w->op == SUM && w->inputCount == 2 && w->outputCount <= 2 && w->scaledInput < 0 && w->divisor <= 1;
}

// Defines `name`, for elements that are stored as S and combined as T. `decode` and `encode` are expressions in x.
#define REDUCE(name, S, T, decode, encode)                                                          \
  INLINE T##16 decode_##name(S##16 x, Small format) { return decode; }                              \
  INLINE S##16 encode_##name(T##16 x, Small format) { return encode; }                              \
  INLINE ulong sumWholeBlocks_##name(const Work* w, ulong at, ulong end, Small format) {            \
    const ulong a = w->inputs[0], b = w->inputs[1];                                                 \
    const ulong first = w->outputs[0], second = w->outputCount == 2 ? w->outputs[1] : 0;            \
    for (; at + 16 <= end; at += 16) {                                                              \
      const T##16 x = decode_##name(load_##S(a, at, 16), format);                                   \
      const T##16 y = decode_##name(load_##S(b, at, 16), format);                                   \
      const S##16 result = encode_##name(combine_##T##16(x, y, SUM), format);                       \
      store_##S(result, first, at, 16);                                                             \
      if (second) store_##S(result, second, at, 16);                                                \
    }                                                                                               \
    return at;                                                                                      \
  }                                                                                                 \
  static void name(const Work* w, ulong begin, ulong end) {                                         \
    const Small format = smallFormat(w->type);                                                      \
    if (isPlainSum(w)) begin = sumWholeBlocks_##name(w, begin, end, format);                        \
    const S scalar = w->scalarAddress ? load_##S(w->scalarAddress, 0, 1).s0 : (S)w->scalar;         \
    const T##16 factor = decode_##name((S##16)scalar, format);                                      \
    for (ulong at = begin; at < end; at += 16) {                                                    \
      const uint n = end - at < 16 ? end - at : 16;                                                 \
      T##16 value = 0;                                                                              \
      for (int i = 0; i < w->inputCount; ++i) {                                                     \
        T##16 next = decode_##name(load_##S(w->inputs[i], at, n), format);                          \
        if (i == w->scaledInput)                                                                    \
          next = decode_##name(encode_##name(combine_##T##16(next, factor, PROD), format), format); \
        value = i == 0 ? next : combine_##T##16(value, next, w->op);                                \
      }                                                                                             \
      if (w->divisor > 1) value /= (T)w->divisor;                                                   \
      const S##16 result = encode_##name(value, format);                                            \
      for (int i = 0; i < w->outputCount; ++i) store_##S(result, w->outputs[i], at, n);             \
    }                                                                                               \
  }

// Bytes are combined as ints, and wrap before they are divided.
#define BYTE_COMBINE(name, wrapped)                           \
  typedef int name;                                           \
  typedef int16 name##16;                                     \
  INLINE int16 combine_##name##16(int16 a, int16 b, int op) { \
    const int16 x = combine_int16(a, b, op);                  \
    return wrapped;                                           \
  }
BYTE_COMBINE(signedByte, x << 24 >> 24)
BYTE_COMBINE(unsignedByte, x & 0xff)

REDUCE(reduceInt8, uchar, signedByte, convert_int16(as_char16(x)), convert_uchar16(x))
REDUCE(reduceUint8, uchar, unsignedByte, convert_int16(x), convert_uchar16(x))
REDUCE(reduceInt32, uint, int, as_int16(x), as_uint16(x))
REDUCE(reduceUint32, uint, uint, x, x)
REDUCE(reduceInt64, ulong, long, as_long16(x), as_ulong16(x))
REDUCE(reduceUint64, ulong, ulong, x, x)
REDUCE(reduceFloat32, uint, float, as_float16(x), as_uint16(x))
REDUCE(reduceBfloat16, ushort, float, as_float16(convert_uint16(x) << 16), convert_ushort16(encodeBfloat16(x)))
REDUCE(reduceFloat16, ushort, float, decodeSmall(convert_int16(x), format), convert_ushort16(encodeSmall(x, format)))
REDUCE(reduceFloat8, uchar, float, decodeSmall(convert_int16(x), format), convert_uchar16(encodeSmall(x, format)))
#ifdef WITH_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
FLOAT_COMBINE(double16, ulong16)
REDUCE(reduceFloat64, ulong, double, as_double16(x), as_ulong16(x))
#endif

// The operands come as addresses. Naming `scratch` tells the driver that those of staged operands lie in it.
__kernel void reduce(const Work work, __global uchar* scratch) {
  const ulong begin = get_global_id(0) * work.blocksPerItem * 16;
  const ulong end = min(begin + work.blocksPerItem * 16, work.count);
  switch (work.type) {
    case INT8: reduceInt8(&work, begin, end); break;
    case UINT8: reduceUint8(&work, begin, end); break;
    case INT32: reduceInt32(&work, begin, end); break;
    case UINT32: reduceUint32(&work, begin, end); break;
    case INT64: reduceInt64(&work, begin, end); break;
    case UINT64: reduceUint64(&work, begin, end); break;
    case FLOAT16: reduceFloat16(&work, begin, end); break;
    case FLOAT32: reduceFloat32(&work, begin, end); break;
    case BFLOAT16: reduceBfloat16(&work, begin, end); break;
#ifdef WITH_FLOAT64
    case FLOAT64: reduceFloat64(&work, begin, end); break;
#endif
    default: reduceFloat8(&work, begin, end);
  }
}
