#pragma once

#include "device/host_reduce.hpp"

namespace hetccl {

// Constant data: no code of an instruction set runs until somebody calls through its table.
extern const HostKernels avx512Kernels;
extern const HostKernels avx2Kernels;
extern const HostKernels baselineKernels;

}  // namespace hetccl
