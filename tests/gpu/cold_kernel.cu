#include "cold_kernel.hpp"

__global__ void coldKernel() {}

void launchColdKernel(cudaStream_t stream) { coldKernel<<<1, 1, 0, stream>>>(); }
