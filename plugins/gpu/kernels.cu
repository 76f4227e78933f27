// The only file that nvcc and hipcc compile.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif

#include "tables.hpp"

namespace hetccl::gpu {
namespace {

struct GpuBlock {
  __device__ unsigned index() const { return blockIdx.x; }
  __device__ unsigned count() const { return gridDim.x; }
  __device__ unsigned thread() const { return threadIdx.x; }
  __device__ unsigned threads() const { return blockThreads; }
  __device__ void sync() const { __syncthreads(); }
  __device__ void fence() const { __threadfence_system(); }
  __device__ uint32_t read(const volatile uint32_t* word) const { return *word; }
  __device__ void write(volatile uint32_t* word, uint32_t value) const { *word = value; }
  __device__ uint32_t add(uint32_t* word) const { return atomicAdd(word, 1U); }
};

}  // namespace

__global__ void __launch_bounds__(blockThreads) hetcclWorkKernel(StepWords argument) {
  __shared__ SharedStep shared;
  runWork(GpuBlock{}, argument, shared);
}

__global__ void __launch_bounds__(blockThreads) hetcclPollingKernel(Polling polling) {
  __shared__ PollingState shared;
  runPolling(GpuBlock{}, polling, shared);
}

__global__ void __launch_bounds__(blockThreads) hetcclTableKernel(TableWork work) {
  __shared__ TableState shared;
  runTables(GpuBlock{}, work, shared);
}

const void* tableKernel() { return reinterpret_cast<const void*>(hetcclTableKernel); }
const void* workKernel() { return reinterpret_cast<const void*>(hetcclWorkKernel); }
const void* pollingKernel() { return reinterpret_cast<const void*>(hetcclPollingKernel); }

}  // namespace hetccl::gpu
