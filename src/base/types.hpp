#pragma once

#include <hetccl/hetccl.h>

#include <array>
#include <cstddef>
#include <string_view>

namespace hetccl {

/// A rank of the communicator.
using Rank = int;

inline constexpr int maxRanks = 1 << 16;
inline constexpr size_t maxCount = size_t{1} << 44;  ///< Elements in one buffer.

inline constexpr size_t KiB = 1024;
inline constexpr size_t MiB = 1024 * KiB;
inline constexpr size_t cacheLine = 64;

constexpr size_t divideUp(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t roundUp(size_t value, size_t unit) { return divideUp(value, unit) * unit; }
constexpr size_t roundDown(size_t value, size_t unit) { return value / unit * unit; }

struct TypeInfo {
  std::string_view name;
  size_t size;
};

/// By hetcclDataType_t.
inline constexpr std::array<TypeInfo, hetcclNumTypes> dataTypes = {{
    {"int8", 1},
    {"uint8", 1},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"float16", 2},
    {"float32", 4},
    {"float64", 8},
    {"bfloat16", 2},
    {"float8e4m3", 1},
    {"float8e5m2", 1},
    {"float8e4m3fnuz", 1},
    {"float8e5m2fnuz", 1},
}};

constexpr size_t sizeOf(hetcclDataType_t type) { return dataTypes[type].size; }

/// Stands for every operator from hetcclRedOpCreatePreMulSum, whose own values differ between ranks.
inline constexpr hetcclRedOp_t preMulSum = hetcclNumOps;

/// By hetcclRedOp_t.
inline constexpr std::array<std::string_view, hetcclNumOps + 1> opNames = {"sum", "prod", "max",
                                                                           "min", "avg",  "premulsum"};

}  // namespace hetccl
