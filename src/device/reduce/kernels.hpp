#pragma once

#include "device/reduce/formats.hpp"
#include "device/reduce/instruction_sets.hpp"

namespace hetccl {
namespace {

template <class V>
using Lane = std::remove_cvref_t<decltype(V{}[0])>;

template <hetcclRedOp_t Op, class V>
[[gnu::always_inline]] inline V combine(V a, V b) {
  if constexpr (Op == hetcclSum) {
    return a + b;
  } else if constexpr (Op == hetcclProd) {
    return a * b;
  } else if constexpr (std::is_integral_v<Lane<V>>) {
    return Op == hetcclMax ? (a > b ? a : b) : (a < b ? a : b);
  } else if constexpr (Op == hetcclMin) {
    // The two orders differ only for zeros and NaNs, where the union of their bits is -0 or a NaN.
    return V(Words(a < b ? a : b) | Words(b < a ? b : a));
  } else {
    return -combine<hetcclMin>(-a, -b);
  }
}

/// Vector units divide no integers, but a float's quotient truncates to the right one if it has bits to spare.
template <class V>
[[gnu::always_inline]] inline V divide(V value, int divisor) {
  using T = Lane<V>;
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 8) {
    return value / T(divisor);
  } else if constexpr (sizeof(T) == 4) {
    using Doubles = Vector<double, 2 * registerBytes>;
    return __builtin_convertvector(__builtin_convertvector(value, Doubles) / double(divisor), V);
  } else {
    using Widened = Vector<std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>;
    Words quotients{};
#pragma GCC unroll 4
    for (int shift = 0; shift < 32; shift += 8) {
      const auto bytes = Words(Widened(value) << (24 - shift) >> 24);
      const Floats quotient = __builtin_convertvector(bytes, Floats) / float(divisor);
      quotients |= (__builtin_convertvector(quotient, Words) & 0xff) << shift;
    }
    return V(quotients);
  }
}

template <class Format, size_t Bytes>
[[gnu::always_inline]] inline typename Format::Value read(const void* input, size_t at) {
  return Format::decode(load<typename Format::Stored, Bytes>(static_cast<const char*>(input) + at));
}

/// Two inputs into one or two outputs, with all of them in registers.
template <class Format, hetcclRedOp_t Op>
struct Pair {
  const void* a;
  const void* b;
  char* first;  ///< The streamed one, if there is one.
  char* second;
  bool streamed;

  Pair(const hetcclWork& work, int streamedOutput)
      : a(work.inputs[0]),
        b(work.inputs[1]),
        first(static_cast<char*>(work.outputs[streamedOutput == 1])),
        second(work.outputCount == 2 ? static_cast<char*>(work.outputs[streamedOutput != 1]) : nullptr),
        streamed(streamedOutput >= 0) {}

  [[gnu::always_inline]] void prefetch(size_t at) const {
    __builtin_prefetch(static_cast<const char*>(a) + at);
    __builtin_prefetch(static_cast<const char*>(b) + at);
  }

  template <size_t Bytes>
  [[gnu::always_inline]] void step(size_t at) const {
    const auto result = Format::encode(combine<Op>(read<Format, Bytes>(a, at), read<Format, Bytes>(b, at)));
    if (second) store<Bytes>(second + at, result, false);
    store<Bytes>(first + at, result, streamed);
  }
};

/// Any work.
template <class Format, hetcclRedOp_t Op>
struct General {
  using Value = typename Format::Value;

  hetcclWork work;  ///< A copy, which the stores cannot alias.
  int streamedOutput;
  Lane<Value> factor{};

  General(const hetcclWork& given, int streamed) : work(given), streamedOutput(streamed) {
    if (work.scaledInput < 0) return;
    factor =
        read<Format, sizeof(typename Format::Element)>(work.deviceScalar ? work.deviceScalar : &given.scalar, 0)[0];
  }

  [[gnu::always_inline]] void prefetch(size_t at) const {
    for (int input = 0; input < work.inputCount; ++input)
      __builtin_prefetch(static_cast<const char*>(work.inputs[input]) + at);
  }

  template <size_t Bytes>
  [[gnu::always_inline]] Value operand(int input, size_t at) const {
    const Value value = read<Format, Bytes>(work.inputs[input], at);
    return input == work.scaledInput ? Format::decode(Format::encode(value * factor)) : value;
  }

  template <size_t Bytes>
  [[gnu::always_inline]] void step(size_t at) const {
    Value value = operand<Bytes>(0, at);
    for (int input = 1; input < work.inputCount; ++input) value = combine<Op>(value, operand<Bytes>(input, at));
    const auto result = Format::encode(work.divisor > 1 ? divide(value, work.divisor) : value);
    for (int output = 0; output < work.outputCount; ++output)
      store<Bytes>(static_cast<char*>(work.outputs[output]) + at, result, output == streamedOutput);
  }
};

/// Reduces the bytes from `at` to `end`. The tail goes in small steps and not under a mask, which would reach into the
/// next cache line: that is often another core's.
template <class Format, class Kernel>
[[gnu::noinline]] void sweep(const hetcclWork& work, int streamedOutput, size_t at, size_t end) {
  constexpr size_t whole = sizeof(typename Format::Stored);
  constexpr size_t single = sizeof(typename Format::Element);
  const Kernel kernel(work, streamedOutput);
  if constexpr (whole < sizeof(typename Format::Value)) {
    // Converting takes so many instructions that the processor itself would ask another core for too few lines at once.
    for (constexpr size_t ahead = 4096; at + ahead + 64 <= end;) {
      kernel.prefetch(at + ahead);
      for (const size_t line = at + 64; at < line; at += whole) kernel.template step<whole>(at);
    }
  }
  for (; at + whole <= end; at += whole) kernel.template step<whole>(at);
  if constexpr (whole > 8 && single < 8)
    for (; at + 8 <= end; at += 8) kernel.template step<8>(at);
  for (; at < end; at += single) kernel.template step<single>(at);
}

/// How many of `bytes` lie before the next cache line.
inline size_t bytesBeforeLine(const void* address, size_t bytes) {
  const size_t head = -reinterpret_cast<uintptr_t>(address) % 64;
  return head < bytes ? head : bytes;
}

using Sweep = void (*)(const hetcclWork& work, int streamedOutput, size_t at, size_t end);

[[gnu::noinline]] inline void sweepStreaming(Sweep run, const hetcclWork& work, int streamedOutput, size_t single) {
  const size_t bytes = work.count * single;
  const size_t head = bytesBeforeLine(work.outputs[streamedOutput], bytes);
  if (head % single != 0) return run(work, -1, 0, bytes);  // No element starts a line.
  run(work, -1, 0, head);
  run(work, streamedOutput, head, bytes);
  fenceStreams();
}

template <class Format, hetcclRedOp_t Op>
void reduce(const hetcclWork& work, int streamedOutput) {
  constexpr size_t single = sizeof(typename Format::Element);
  const bool pair = work.inputCount == 2 && work.outputCount <= 2 && work.divisor <= 1 && work.scaledInput < 0;
  const Sweep run = pair ? sweep<Format, Pair<Format, Op>> : sweep<Format, General<Format, Op>>;
  if (streamedOutput >= 0) return sweepStreaming(run, work, streamedOutput, single);
  run(work, -1, 0, work.count * single);
}

inline void copyPastCache(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  size_t at = bytesBeforeLine(to, bytes);
  __builtin_memcpy(target, source, at);
  for (; at + registerBytes <= bytes; at += registerBytes) stream(target + at, load<Words, registerBytes>(source + at));
  __builtin_memcpy(target + at, source + at, bytes - at);
  fenceStreams();
}

/// Some inputs of a row's weighted sum.
template <class Format>
struct Terms {
  static constexpr int most = 256;  ///< No line names more rows.
  const char* inputs[most];
  float weights[most];
  int count = 0;

  template <size_t Bytes>
  [[gnu::always_inline]] void add(char* output, size_t at) const {
    Floats sum{};
    for (int i = 0; i < count; ++i) sum += read<Format, Bytes>(inputs[i], at) * weights[i];
    store<Bytes>(output + at, Format::encode(sum), false);
  }
};

template <class Format>
void sumRowsOf(const hetcclFan& fan) {
  constexpr size_t whole = sizeof(typename Format::Stored);
  constexpr size_t single = sizeof(typename Format::Element);
  const size_t bytes = fan.rowBytes;
  for (size_t row = 0; row < fan.count; ++row) {
    Terms<Format> terms;
    const size_t first = (fan.lines ? fan.lines[row] : row) * fan.width;
    for (size_t entry = first; entry < first + fan.width; ++entry) {
      if (fan.table[entry] < 0) continue;
      terms.inputs[terms.count] = static_cast<const char*>(fan.scattered) + fan.table[entry] * bytes;
      terms.weights[terms.count++] = fan.weights ? fan.weights[entry] : 1;
    }
    char* output = static_cast<char*>(fan.rows) + row * bytes;
    size_t at = 0;
    for (; at + whole <= bytes; at += whole) terms.template add<whole>(output, at);
    for (; at < bytes; at += single) terms.template add<single>(output, at);
  }
}

inline void sumRows(const hetcclFan& fan) {
  if (fan.type == hetcclFloat32) return sumRowsOf<Plain<float>>(fan);
  fan.type == hetcclFloat16 ? sumRowsOf<Float16>(fan) : sumRowsOf<Bfloat16>(fan);
}

template <class... Formats>
constexpr HostKernels kernelsFor(const char* name) {
  static_assert(sizeof...(Formats) == hetcclNumTypes);
  return {name,
          {{reduce<Formats, hetcclSum>, reduce<Formats, hetcclProd>, reduce<Formats, hetcclMax>,
            reduce<Formats, hetcclMin>}...},
          copyPastCache,
          sumRows};
}

/// The table of the instruction set that this file is being compiled for.
constexpr HostKernels kernelsNamed(const char* name) {
  return kernelsFor<Plain<int8_t>, Plain<uint8_t>, Plain<int32_t>, Plain<uint32_t>, Plain<int64_t>, Plain<uint64_t>,
                    Float16, Plain<float>, Plain<double>, Bfloat16, Float8e4m3, Float8e5m2, Float8e4m3Fnuz,
                    Float8e5m2Fnuz>(name);
}

}  // namespace
}  // namespace hetccl
