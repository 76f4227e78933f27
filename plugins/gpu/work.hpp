// What one thread does for a copy or a reduction. Like formats.hpp, it also runs on the host.
#pragma once

#include <hetccl/plugin.h>

#include <cstddef>

#include "formats.hpp"

namespace hetccl::gpu {

/// A hetcclWork that holds its operands itself, at their device addresses.
struct Work {
  static constexpr int copy = -1;      ///< As `type`.
  static constexpr int copyRows = -2;  ///< Likewise. Then `bytes` is of one row.

  size_t bytes;
  uint64_t scalar;
  const void* deviceScalar;
  int type;
  int op;
  int divisor;
  int scaledInput;
  int inputCount;
  int outputCount;
  hetcclRows rows;
  uint8_t* operands[2 * HETCCL_MAX_OPERANDS];  ///< The inputs, then the outputs.
};

/// What a thread loads or stores at once. Each operand uses the widest access that its own alignment allows, so an
/// unaligned user buffer does not slow the accesses that cross PCIe.
struct alignas(16) Pack {
  static constexpr unsigned size = 16;
  uint32_t words[4];
};

HETCCL_DEVICE_CODE bool isAligned(const void* address, unsigned unit) {
  return reinterpret_cast<uintptr_t>(address) % unit == 0;
}

__attribute__((noinline)) HETCCL_DEVICE_CODE Pack loadPiecewise(const uint8_t* from, size_t bytes) {
  Pack pack{};
  if (bytes >= Pack::size && isAligned(from, 4)) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < 4; ++i) pack.words[i] = reinterpret_cast<const uint32_t*>(from)[i];
    return pack;
  }
  HETCCL_UNROLL
  for (unsigned i = 0; i < Pack::size; ++i) {
    if (i < bytes) pack.words[i / 4] |= uint32_t{from[i]} << i % 4 * 8;
  }
  return pack;
}

__attribute__((noinline)) HETCCL_DEVICE_CODE void storePiecewise(uint8_t* to, size_t bytes, Pack pack) {
  if (bytes >= Pack::size && isAligned(to, 4)) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < 4; ++i) reinterpret_cast<uint32_t*>(to)[i] = pack.words[i];
    return;
  }
  HETCCL_UNROLL
  for (unsigned i = 0; i < Pack::size; ++i) {
    if (i < bytes) to[i] = static_cast<uint8_t>(pack.words[i / 4] >> i % 4 * 8);
  }
}

/// Touches at most `bytes`, the rest of the operand.
HETCCL_DEVICE_CODE Pack load(const uint8_t* from, size_t bytes) {
  if (bytes >= Pack::size && isAligned(from, Pack::size)) return *reinterpret_cast<const Pack*>(from);
  return loadPiecewise(from, bytes);
}

/// Likewise.
HETCCL_DEVICE_CODE void store(uint8_t* to, size_t bytes, Pack pack) {
  if (bytes >= Pack::size && isAligned(to, Pack::size)) {
    *reinterpret_cast<Pack*>(to) = pack;
  } else {
    storePiecewise(to, bytes, pack);
  }
}

HETCCL_DEVICE_CODE void storeOutputs(const Work& work, size_t offset, Pack pack) {
  const size_t bytes = work.bytes - offset;
  for (int output = 0; output < work.outputCount; ++output) {
    store(work.operands[work.inputCount + output] + offset, bytes, pack);
  }
}

/// The values of one pack. Every loop is unrolled, so that they stay in registers.
template <class Format>
struct Values {
  using Bits = typename Format::Bits;
  using Value = typename Format::Value;
  static constexpr unsigned count = Pack::size / sizeof(Bits);

  HETCCL_DEVICE_CODE explicit Values(Pack pack) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < count; ++i) {
      const unsigned bit = i * 8 * sizeof(Bits);
      auto bits = static_cast<Bits>(pack.words[bit / 32] >> bit % 32);
      if constexpr (sizeof(Bits) == 8) bits |= Bits{pack.words[bit / 32 + 1]} << 32;
      values[i] = Format::decode(bits);
    }
  }

  HETCCL_DEVICE_CODE Pack rounded() const {
    Pack pack{};
    HETCCL_UNROLL
    for (unsigned i = 0; i < count; ++i) {
      const unsigned bit = i * 8 * sizeof(Bits);
      const Bits bits = Format::encode(values[i]);
      pack.words[bit / 32] |= static_cast<uint32_t>(bits) << bit % 32;
      if constexpr (sizeof(Bits) == 8) pack.words[bit / 32 + 1] = bits >> 32;
    }
    return pack;
  }

  template <hetcclRedOp_t op>
  HETCCL_DEVICE_CODE void absorb(const Values& other) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < count; ++i) values[i] = combine<op>(values[i], other.values[i]);
  }

  HETCCL_DEVICE_CODE void absorb(int op, const Values& other) {
    switch (op) {
      case hetcclSum: return absorb<hetcclSum>(other);
      case hetcclProd: return absorb<hetcclProd>(other);
      case hetcclMax: return absorb<hetcclMax>(other);
      default: return absorb<hetcclMin>(other);
    }
  }

  HETCCL_DEVICE_CODE void multiplyBy(Value scalar) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < count; ++i) values[i] = combine<hetcclProd>(values[i], scalar);
  }

  HETCCL_DEVICE_CODE void divideBy(int divisor) {
    HETCCL_UNROLL
    for (unsigned i = 0; i < count; ++i) values[i] = divide(values[i], divisor);
  }

  Value values[count];
};

template <class Format>
__attribute__((noinline)) HETCCL_DEVICE_CODE Pack scaled(Pack pack, uint64_t scalar) {
  Values<Format> values(pack);
  values.multiplyBy(Format::decode(static_cast<typename Format::Bits>(scalar)));
  return values.rounded();
}

HETCCL_DEVICE_CODE uint64_t scalarOf(const Work& work, size_t bytes) {
  if (work.scaledInput < 0 || !work.deviceScalar) return work.scalar;
  const Pack pack = loadPiecewise(static_cast<const uint8_t*>(work.deviceScalar), bytes);
  return pack.words[0] | uint64_t{pack.words[1]} << 32;
}

/// A thread reads all inputs of a pack before it writes that pack, which is what lets an output be an input.
template <class Format>
HETCCL_DEVICE_CODE void reducePacks(const Work& work, size_t first, size_t stride) {
  const uint64_t scalar = scalarOf(work, sizeof(typename Format::Bits));
  for (size_t offset = first; offset < work.bytes; offset += stride) {
    Values<Format> result(Pack{});
    Pack next = load(work.operands[0] + offset, work.bytes - offset);
    for (int input = 0; input < work.inputCount; ++input) {
      const Pack pack = next;
      // Asked for before `pack` is used, so that two loads are in flight.
      if (input + 1 < work.inputCount) next = load(work.operands[input + 1] + offset, work.bytes - offset);
      const Values<Format> values(input == work.scaledInput ? scaled<Format>(pack, scalar) : pack);
      if (input == 0) {
        result = values;
      } else {
        result.absorb(work.op, values);
      }
    }
    if (work.divisor > 1) result.divideBy(work.divisor);
    storeOutputs(work, offset, result.rounded());
  }
}

/// A lane of the polling kernel may have a single block, so each thread keeps several loads in flight.
HETCCL_DEVICE_CODE void copyPacks(const Work& work, size_t first, size_t stride) {
  constexpr unsigned depth = 4;
  for (size_t base = first; base < work.bytes; base += depth * stride) {
    Pack packs[depth]{};
    HETCCL_UNROLL
    for (unsigned i = 0; i < depth; ++i) {
      const size_t offset = base + i * stride;
      if (offset < work.bytes) packs[i] = load(work.operands[0] + offset, work.bytes - offset);
    }
    HETCCL_UNROLL
    for (unsigned i = 0; i < depth; ++i) {
      const size_t offset = base + i * stride;
      if (offset < work.bytes) storeOutputs(work, offset, packs[i]);
    }
  }
}

HETCCL_DEVICE_CODE void copyRowPacks(const Work& work, unsigned thread, unsigned threads) {
  const size_t perRow = (work.bytes + Pack::size - 1) / Pack::size;
  const size_t perOperand = perRow * work.rows.count;
  for (size_t pack = thread; pack < perOperand * work.inputCount; pack += threads) {
    const size_t operand = pack / perOperand;
    const size_t row = pack % perOperand / perRow;
    const size_t offset = pack % perRow * Pack::size;
    store(work.operands[work.inputCount + operand] + row * work.rows.outputStride + offset, work.bytes - offset,
          load(work.operands[operand] + row * work.rows.inputStride + offset, work.bytes - offset));
  }
}

/// The share of `work` that falls to one of `threads` threads. Neighbouring threads take neighbouring packs.
__attribute__((noinline)) HETCCL_DEVICE_CODE void perform(const Work& work, unsigned thread, unsigned threads) {
  const size_t first = size_t{thread} * Pack::size;
  const size_t stride = size_t{threads} * Pack::size;
  switch (work.type) {
    case hetcclInt8: return reducePacks<Plain<int8_t, uint8_t>>(work, first, stride);
    case hetcclUint8: return reducePacks<Plain<uint8_t, uint8_t>>(work, first, stride);
    case hetcclInt32: return reducePacks<Plain<int32_t, uint32_t>>(work, first, stride);
    case hetcclUint32: return reducePacks<Plain<uint32_t, uint32_t>>(work, first, stride);
    case hetcclInt64: return reducePacks<Plain<int64_t, uint64_t>>(work, first, stride);
    case hetcclUint64: return reducePacks<Plain<uint64_t, uint64_t>>(work, first, stride);
    case hetcclFloat16: return reducePacks<Float16>(work, first, stride);
    case hetcclFloat32: return reducePacks<Plain<float, uint32_t>>(work, first, stride);
    case hetcclFloat64: return reducePacks<Plain<double, uint64_t>>(work, first, stride);
    case hetcclBfloat16: return reducePacks<Bfloat16>(work, first, stride);
    case hetcclFloat8e4m3: return reducePacks<Float8e4m3>(work, first, stride);
    case hetcclFloat8e5m2: return reducePacks<Float8e5m2>(work, first, stride);
    case hetcclFloat8e4m3Fnuz: return reducePacks<Float8e4m3Fnuz>(work, first, stride);
    case hetcclFloat8e5m2Fnuz: return reducePacks<Float8e5m2Fnuz>(work, first, stride);
    case Work::copyRows: return copyRowPacks(work, thread, threads);
    default: return copyPacks(work, first, stride);
  }
}

}  // namespace hetccl::gpu
