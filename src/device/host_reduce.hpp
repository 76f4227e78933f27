#pragma once

#include <hetccl/plugin.h>

#include <cstddef>
#include <span>
#include <string_view>

namespace hetccl {

/// Runs a hetcclWork in host memory. `streamedOutput`, unless it is -1, is an output to write past the cache; those
/// stores are fenced before it returns. The bits of an element, a NaN's too, depend neither on its place, nor on
/// alignment, nor on the instruction set.
using HostReducer = void (*)(const hetcclWork& work, int streamedOutput);

/// The fastest one that this processor can run. `op` is sum, prod, max or min.
HostReducer hostReducer(hetcclDataType_t type, hetcclRedOp_t op);

/// A memcpy that writes past the cache, fenced before it returns.
void copyStreaming(void* to, const void* from, size_t bytes);

/// Runs a hetcclFan in host memory.
void fanOnHost(const hetcclFan& fan);

/// The instructions that hostReducer chose, such as "avx512".
std::string_view hostInstructionSet();

/// All of the above, for one instruction set.
struct HostKernels {
  const char* name;
  HostReducer reducers[hetcclNumTypes][hetcclMin + 1];
  void (*copyStreaming)(void* to, const void* from, size_t bytes);
  void (*sumRows)(const hetcclFan& fan);
};

/// Those that this processor can run, the fastest first.
std::span<const HostKernels* const> supportedHostKernels();

}  // namespace hetccl
