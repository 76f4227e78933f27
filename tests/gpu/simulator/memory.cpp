// The simulator's memory, its one device, and its driver functions.
#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <string>

#include "base/backoff.hpp"
#include "streams.hpp"

namespace simulator {
namespace {

enum class Kind { device, pinned, alias };

struct Region {
  char* start;
  size_t bytes;
  Kind kind;
  int file = -1;          ///< Of device memory.
  char* alias = nullptr;  ///< Of pinned memory.
};

struct Exported {
  pid_t process;
  int file;
  size_t bytes;
};

std::mutex regionsMutex;
auto& regions = *new std::map<const void*, Region, std::greater<>>;
thread_local CUcontext currentContext = nullptr;
auto* const primaryContext = reinterpret_cast<CUcontext>(&regionsMutex);

std::optional<Region> regionOf(const void* address) {
  const std::lock_guard lock(regionsMutex);
  const auto below = regions.lower_bound(address);
  if (below == regions.end() || address >= below->second.start + below->second.bytes) return {};
  return below->second;
}

bool isOnDevice(const void* address) {
  const auto region = regionOf(address);
  return region && region->kind == Kind::device;
}

void* addRegion(const Region& region) {
  const std::lock_guard lock(regionsMutex);
  regions.emplace(region.start, region);
  return region.start;
}

/// Every way of giving memory back waits for the device.
cudaError_t removeRegion(void* start) {
  drainDevice();
  const std::lock_guard lock(regionsMutex);
  const auto entry = regions.extract(start);
  if (!entry) return cudaErrorInvalidValue;
  const Region& region = entry.mapped();
  if (region.kind != Kind::pinned) {
    munmap(region.start, region.bytes);
    close(region.file);
  } else if (region.alias != region.start) {
    regions.erase(region.alias);
    munmap(region.alias, region.bytes);
  }
  return cudaSuccess;
}

cudaError_t mapFile(void** memory, int file, size_t bytes, Kind kind) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) return cudaErrorMemoryAllocation;
  *memory = addRegion({static_cast<char*>(start), bytes, kind, file});
  return cudaSuccess;
}

cudaError_t allocate(void** memory, size_t bytes, Kind kind) {
  const int file = memfd_create("simulated", MFD_CLOEXEC);
  if (bytes > size_t{8} << 30 || ftruncate(file, bytes) != 0) return close(file), cudaErrorMemoryAllocation;
  return mapFile(memory, file, bytes, kind);
}

CUresult batchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* entries, unsigned) {
  if (count >= 256) return CUDA_ERROR_INVALID_VALUE;
  for (const CUstreamBatchMemOpParams& entry : std::span(entries, count)) {
    auto* word = reinterpret_cast<uint32_t*>(entry.waitValue.address);
    const auto region = regionOf(word);
    if (!region || (region->kind == Kind::pinned && region->alias != region->start)) return CUDA_ERROR_INVALID_VALUE;
    enqueue(stream, [=] {
      if (entry.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
        return __atomic_store_n(word, entry.writeValue.value, __ATOMIC_RELEASE);
      }
      for (hetccl::Backoff wait(0); __atomic_load_n(word, __ATOMIC_ACQUIRE) != entry.waitValue.value;) wait.pause();
    });
  }
  return CUDA_SUCCESS;
}

CUresult addressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const auto region = regionOf(reinterpret_cast<void*>(address));
  if (!region) return CUDA_ERROR_NOT_FOUND;
  *start = reinterpret_cast<CUdeviceptr>(region->start);
  *bytes = region->bytes;
  return CUDA_SUCCESS;
}

CUresult handleForRange(void* handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType, unsigned long long) {
  const auto region = regionOf(reinterpret_cast<void*>(address));
  if (!region || (address | bytes) % getpagesize() != 0) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(handle) = dup(region->file);
  return CUDA_SUCCESS;
}

CUresult setAttribute(const void*, CUpointer_attribute, CUdeviceptr) { return CUDA_SUCCESS; }
CUresult errorString(CUresult, const char** text) { return *text = "refused by the simulator", CUDA_SUCCESS; }

}  // namespace
}  // namespace simulator

using namespace simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate(memory, bytes, Kind::device); }
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) { return allocate(memory, bytes, Kind::alias); }
cudaError_t cudaFree(void* memory) { return removeRegion(memory); }
cudaError_t cudaFreeHost(void* memory) { return removeRegion(memory); }
cudaError_t cudaHostUnregister(void* memory) { return removeRegion(memory); }
cudaError_t cudaIpcCloseMemHandle(void* memory) { return removeRegion(memory); }

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned) {
  if (regionOf(memory)) return cudaErrorHostMemoryAlreadyRegistered;
  void* alias = mremap(memory, 0, bytes, MREMAP_MAYMOVE);  // Only shared memory can be mapped again.
  alias = alias == MAP_FAILED ? memory : addRegion({static_cast<char*>(alias), bytes, Kind::alias});
  addRegion({static_cast<char*>(memory), bytes, Kind::pinned, -1, static_cast<char*>(alias)});
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** alias, void* memory, unsigned) {
  return *alias = regionOf(memory).value().alias, cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  attributes->type = isOnDevice(memory) ? cudaMemoryTypeDevice
                     : regionOf(memory) ? cudaMemoryTypeHost
                                        : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  const auto* source = static_cast<const char*>(from);
  const bool captured = streamOf(stream).capture != nullptr;
  if (!regionOf(from) && isOnDevice(to) && !captured) {
    // Pageable memory is read at once.
    enqueue(stream, [to, staged = std::string(source, bytes)] { staged.copy(static_cast<char*>(to), staged.size()); });
    return cudaSuccess;
  }
  enqueue(stream, [=] { std::copy_n(source, bytes, static_cast<char*>(to)); });
  // A copy to pageable memory, or from host to host, holds up the caller.
  if (!captured && (!regionOf(to) || (!isOnDevice(to) && !isOnDevice(from)))) streamOf(stream).drain();
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memset(memory, value, bytes); }), cudaSuccess;
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* memory) {
  const auto region = regionOf(memory);
  if (!region || region->kind != Kind::device || region->start != memory) return cudaErrorInvalidValue;
  const Exported exported{getpid(), region->file, region->bytes};
  std::memcpy(handle, &exported, sizeof exported);
  return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void** memory, cudaIpcMemHandle_t handle, unsigned) {
  Exported exported{};
  std::memcpy(&exported, &handle, sizeof exported);
  if (exported.process == getpid()) return cudaErrorDeviceUninitialized;
  const std::string path = "/proc/" + std::to_string(exported.process) + "/fd/" + std::to_string(exported.file);
  return mapFile(memory, open(path.c_str(), O_RDWR | O_CLOEXEC), exported.bytes, Kind::device);
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return cudaErrorInvalidDevice; }
cudaError_t cudaSetDevice(int) { return currentContext = primaryContext, cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "refused by the simulator"; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {.name = "simulated", .major = 9, .multiProcessorCount = 8};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int) {
  return std::strncpy(text, "0000:FF:00.0", size), cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  *function = std::map<std::string, void*>{{"cuStreamBatchMemOp", reinterpret_cast<void*>(batchMemOp)},
                                           {"cuMemGetAddressRange", reinterpret_cast<void*>(addressRange)},
                                           {"cuMemGetHandleForAddressRange", reinterpret_cast<void*>(handleForRange)},
                                           {"cuPointerSetAttribute", reinterpret_cast<void*>(setAttribute)},
                                           {"cuGetErrorString", reinterpret_cast<void*>(errorString)}}[name];
  return cudaSuccess;
}

CUresult cuCtxGetCurrent(CUcontext* context) { return *context = currentContext, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return currentContext = context, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) {
  return *device = 0, currentContext ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int*) { return CUDA_ERROR_NOT_INITIALIZED; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
