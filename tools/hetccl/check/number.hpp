// Elements as numbers, one at a time. It shares no code with the library's reductions, since it judges them.
#pragma once

#include <hetccl/hetccl.h>

#include <cstdint>

namespace hetccl::checking {

/// An element, in the low bytes.
using Bits = uint64_t;

bool isFloat(hetcclDataType_t type);
bool isUnsigned(hetcclDataType_t type);

/// Every integer up to 2 to this power, less one, is a value of the type.
int precision(hetcclDataType_t type);

/// Drops the bits that the type does not have.
Bits truncate(hetcclDataType_t type, Bits bits);

/// Exact for every type, 64-bit integers included.
long double toNumber(hetcclDataType_t type, Bits bits);

/// Floats round to nearest even, and integers toward zero. The number must be within the type's range.
Bits toBits(hetcclDataType_t type, long double number);

}  // namespace hetccl::checking
