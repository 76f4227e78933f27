#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "graph_object.hpp"
#include "vendor.hpp"

static_assert(CUDART_VERSION >= 12000, "the CUDA plugin needs CUDA 12 or later");

namespace hetccl::gpu::vendor {
namespace {

/// The context functions, straight from the driver: asking the runtime for them would start it.
struct Contexts {
  PFN_cuCtxGetCurrent_v4000 current;
  PFN_cuCtxSetCurrent_v4000 setCurrent;
  PFN_cuCtxGetDevice_v2000 device;
  PFN_cuDevicePrimaryCtxGetState_v7000 state;

  /// Null while nobody has loaded the driver.
  static const Contexts* find() {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver) return nullptr;
    static const Contexts contexts{
        reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(dlsym(driver, "cuCtxGetCurrent")),
        reinterpret_cast<PFN_cuCtxSetCurrent_v4000>(dlsym(driver, "cuCtxSetCurrent")),
        reinterpret_cast<PFN_cuCtxGetDevice_v2000>(dlsym(driver, "cuCtxGetDevice")),
        reinterpret_cast<PFN_cuDevicePrimaryCtxGetState_v7000>(dlsym(driver, "cuDevicePrimaryCtxGetState"))};
    return &contexts;
  }

  static const Contexts& started() {
    static const Contexts* const contexts = (countDevices(), find());
    return *contexts;
  }
};

/// A driver function as CUDA 12.0 defines it. The null stream is its legacy default stream.
template <class Function>
Function entryPoint(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  GPU_CALL(GetDriverEntryPointByVersion, name, &function, 12000, cudaEnableLegacyStream);
#else
  GPU_CALL(GetDriverEntryPoint, name, &function, cudaEnableLegacyStream);
#endif
  if (!function) throw std::runtime_error(std::string("the NVIDIA driver lacks ") + name);
  return reinterpret_cast<Function>(function);
}

void checkDriver(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  entryPoint<PFN_cuGetErrorString_v6000>("cuGetErrorString")(result, &text);
  throw std::runtime_error(std::string(call) + ": " + (text ? text : "unknown error"));
}

#define DRIVER_CALL(name, version, ...)                                      \
  do {                                                                       \
    static const auto function = entryPoint<PFN_##name##_v##version>(#name); \
    checkDriver(function(__VA_ARGS__), #name);                               \
  } while (false)

std::string versionText(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

CUstreamBatchMemOpParams toBatchEntry(const FlagOperation& operation) {
  CUstreamBatchMemOpParams entry{};
  if (operation.awaits) {
    entry.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
    entry.waitValue.address = reinterpret_cast<CUdeviceptr>(operation.flag);
    entry.waitValue.value = 1;
    entry.waitValue.flags = CU_STREAM_WAIT_VALUE_EQ;
  } else {
    entry.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    entry.writeValue.address = reinterpret_cast<CUdeviceptr>(operation.flag);
    entry.writeValue.value = 0;
    entry.writeValue.flags = CU_STREAM_WRITE_VALUE_DEFAULT;  // With a system-wide fence before it.
  }
  return entry;
}

}  // namespace

const Traits traits{.nativeName = "NCCL",
                    .nativeStem = "libnccl.so",
                    .nativeFile = "libnccl.so.2",
                    .nativeFolder = "/usr/local/cuda/lib64",
                    .wheelFolder = "nvidia/nccl/lib",
                    .blockingVariable = "CUDA_LAUNCH_BLOCKING",
                    .nativeFlags = true};

int countDevices() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver) {
    int driver = 0;
    forget(cudaDriverGetVersion(&driver));
    if (driver == 0) throw std::runtime_error("no NVIDIA driver is installed (libcuda.so.1 does not load)");
    throw std::runtime_error("the NVIDIA driver supports CUDA " + versionText(driver) +
                             ", but the plugin was built with CUDA " + versionText(CUDART_VERSION));
  }
  check(result, "cudaGetDeviceCount");
  return count;
}

int deviceInUse() {
  const Contexts* contexts = Contexts::find();
  if (!contexts) return -1;
  CUdevice device = 0;
  if (contexts->device(&device) == CUDA_SUCCESS) return device;
  // Both calls fail before cuInit, and this one also past the last device.
  unsigned flags = 0;
  for (int index = 0, active = 0; contexts->state(index, &flags, &active) == CUDA_SUCCESS; ++index) {
    if (active) return index;
  }
  return -1;
}

Properties properties(int index) {
  cudaDeviceProp device{};
  GPU_CALL(GetDeviceProperties, &device, index);
  return {.model = device.name, .multiprocessors = device.multiProcessorCount, .nativeOcp = device.major >= 9};
}

uintptr_t binding() {
  CUcontext context = nullptr;
  Contexts::started().current(&context);
  return reinterpret_cast<uintptr_t>(context);
}

void restoreBinding(uintptr_t binding) { Contexts::started().setCurrent(reinterpret_cast<CUcontext>(binding)); }

void* allocateShareable(size_t bytes) {
  void* memory = nullptr;
  GPU_CALL(Malloc, &memory, bytes);
  OwnedMemory owned(memory);
  // GPUDirect RDMA asks for this: without it, a synchronous copy may return before a NIC can see its data.
  const unsigned on = 1;
  DRIVER_CALL(cuPointerSetAttribute, 6000, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
              reinterpret_cast<CUdeviceptr>(memory));
  return owned.release();
}

void* allocateHost(size_t bytes) {
  void* memory = nullptr;
  GPU_CALL(HostAlloc, &memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable);
  return memory;
}

void freeHost(void* memory) { forget(cudaFreeHost(memory)); }

MemoryKind kindOf(const void* memory) {
  cudaPointerAttributes attributes{};
  GPU_CALL(PointerGetAttributes, &attributes, memory);
  if (attributes.type == cudaMemoryTypeUnregistered) return MemoryKind::pageable;
  return attributes.type == cudaMemoryTypeHost ? MemoryKind::pinned : MemoryKind::device;
}

void* allocationOf(void* memory) {
  CUdeviceptr base = 0;
  size_t bytes = 0;
  DRIVER_CALL(cuMemGetAddressRange, 3020, &base, &bytes, reinterpret_cast<CUdeviceptr>(memory));
  return reinterpret_cast<void*>(base);
}

void exportDmaBuf(void* memory, size_t bytes, int& descriptor, uint64_t& offset) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  offset = address % page;
  DRIVER_CALL(cuMemGetHandleForAddressRange, 11070, &descriptor, address - offset,
              (offset + bytes + page - 1) / page * page, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

void enqueueFlags(Stream stream, std::span<const FlagOperation> operations) {
  std::array<CUstreamBatchMemOpParams, 255> batch;  // The most that the driver takes at once.
  while (!operations.empty()) {
    const size_t count = std::min(operations.size(), batch.size());
    std::transform(operations.begin(), operations.begin() + count, batch.begin(), toBatchEntry);
    DRIVER_CALL(cuStreamBatchMemOp, 11070, stream, count, batch.data(), 0);
    operations = operations.subspan(count);
  }
}

uint64_t captureId(Stream stream) {
  cudaStreamCaptureStatus status{};
  unsigned long long id = 0;
  GPU_CALL(StreamGetCaptureInfo, stream, &status, &id);
  return status == cudaStreamCaptureStatusNone ? 0 : id + 1;
}

void keepWithGraph(Stream stream, std::shared_ptr<void> object) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  GPU_CALL(StreamGetCaptureInfo, stream, &status, nullptr, &graph);
  giveToGraph(graph, std::move(object));
}

}  // namespace hetccl::gpu::vendor
