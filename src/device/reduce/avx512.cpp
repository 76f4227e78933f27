#if defined(__x86_64__)
#include "device/reduce/kernels.hpp"

constinit const hetccl::HostKernels hetccl::avx512Kernels = kernelsNamed("avx512");
#endif
