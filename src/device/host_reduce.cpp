#include "device/host_reduce.hpp"

#include <cstring>
#include <vector>

#include "device/reduce/instruction_sets.hpp"

namespace hetccl {

std::span<const HostKernels* const> supportedHostKernels() {
  // Never destroyed: a proxy may still reduce while the process exits.
  static const auto& supported = *new std::vector([] {
    std::vector<const HostKernels*> found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      found.push_back(&avx512Kernels);
    if (__builtin_cpu_supports("avx2")) found.push_back(&avx2Kernels);  // Every processor with AVX2 has F16C.
#endif
    found.push_back(&baselineKernels);
    return found;
  }());
  return supported;
}

HostReducer hostReducer(hetcclDataType_t type, hetcclRedOp_t op) {
  return supportedHostKernels().front()->reducers[type][op];
}

void copyStreaming(void* to, const void* from, size_t bytes) {
  supportedHostKernels().front()->copyStreaming(to, from, bytes);
}

void fanOnHost(const hetcclFan& fan) {
  if (fan.sums != 0) return supportedHostKernels().front()->sumRows(fan);
  for (size_t row = 0; row < fan.count; ++row) {
    const size_t line = fan.lines != nullptr ? fan.lines[row] : row;
    for (const int32_t tied : std::span(fan.table + line * fan.width, fan.width)) {
      if (tied < 0) continue;
      std::memcpy(static_cast<char*>(fan.scattered) + tied * fan.rowBytes,
                  static_cast<const char*>(fan.rows) + row * fan.rowBytes, fan.rowBytes);
    }
  }
}

std::string_view hostInstructionSet() { return supportedHostKernels().front()->name; }

}  // namespace hetccl
