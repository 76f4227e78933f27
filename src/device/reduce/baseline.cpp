#include "device/reduce/kernels.hpp"

#if defined(__x86_64__)
constinit const hetccl::HostKernels hetccl::baselineKernels = kernelsNamed("sse2");
#elif defined(__aarch64__)
constinit const hetccl::HostKernels hetccl::baselineKernels = kernelsNamed("neon");
#else
constinit const hetccl::HostKernels hetccl::baselineKernels = kernelsNamed("generic");
#endif
