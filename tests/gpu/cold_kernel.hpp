#pragma once

#include <cuda_runtime_api.h>

/// Launches a kernel that nothing else uses, so that its first launch has to load it.
void launchColdKernel(cudaStream_t stream);
