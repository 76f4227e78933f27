#include <dlfcn.h>

#include <filesystem>
#include <string_view>

#include "vendor.hpp"

#if HIP_VERSION >= 50300000
#include "graph_object.hpp"
#endif

namespace hetccl::gpu::vendor {
namespace {

constexpr const char* driverFile = "/dev/kfd";

/// Nearly every call of HIP starts it, so this looks for the file that a started runtime holds open.
bool runtimeStarted() {
  std::error_code ignored;
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    if (std::filesystem::read_symlink(descriptor, ignored) == driverFile) return true;
  }
  return false;
}

}  // namespace

const Traits traits{.nativeName = "RCCL",
                    .nativeStem = "librccl.so",
                    .nativeFile = "librccl.so.1",
                    .nativeFolder = "/opt/rocm/lib",
                    .wheelFolder = "torch/lib",
                    .blockingVariable = "HIP_LAUNCH_BLOCKING",
                    .nativeFlags = false};

int countDevices() {
  if (!std::filesystem::exists(driverFile)) throw std::runtime_error("no AMD driver is loaded (there is no /dev/kfd)");
  int count = 0;
  GPU_CALL(GetDeviceCount, &count);
  return count;
}

int deviceInUse() {
  if (!runtimeStarted()) return -1;
  int index = -1;
  forget(hipGetDevice(&index));
  return index;
}

Properties properties(int index) {
  hipDeviceProp_t device{};
  GPU_CALL(GetDeviceProperties, &device, index);
  const std::string_view architecture = device.gcnArchName;
  return {.model = device.name,
          .multiprocessors = device.multiProcessorCount,
          .nativeOcp = architecture.starts_with("gfx95"),
          .nativeFnuz = architecture.starts_with("gfx94")};
}

uintptr_t binding() {
  int index = 0;
  forget(hipGetDevice(&index));
  return index;
}

void restoreBinding(uintptr_t binding) { forget(hipSetDevice(static_cast<int>(binding))); }

void* allocateShareable(size_t bytes) {
  // A running kernel sees what a peer or a NIC writes only in fine-grained memory.
  void* memory = nullptr;
  GPU_CALL(ExtMallocWithFlags, &memory, bytes, hipDeviceMallocFinegrained);
  return memory;
}

void* allocateHost(size_t bytes) {
  void* memory = nullptr;
  GPU_CALL(HostMalloc, &memory, bytes, hipHostMallocMapped | hipHostMallocPortable | hipHostMallocCoherent);
  return memory;
}

void freeHost(void* memory) { forget(hipHostFree(memory)); }

MemoryKind kindOf(const void* memory) {
  hipPointerAttribute_t attributes{};
  const hipError_t result = hipPointerGetAttributes(&attributes, memory);
  forget(result);
  if (result == hipErrorInvalidValue) return MemoryKind::pageable;  // How HIP 5 answers.
  check(result, "hipPointerGetAttributes");
#if HIP_VERSION_MAJOR >= 6
  const hipMemoryType type = attributes.type;
  if (type == hipMemoryTypeUnregistered) return MemoryKind::pageable;
#else
  const hipMemoryType type = attributes.memoryType;
#endif
  return type == hipMemoryTypeHost && !attributes.isManaged ? MemoryKind::pinned : MemoryKind::device;
}

void* allocationOf(void* memory) {
  hipDeviceptr_t base = nullptr;
  size_t bytes = 0;
  GPU_CALL(MemGetAddressRange, &base, &bytes, memory);
  return base;
}

void exportDmaBuf(void* memory, size_t bytes, int& descriptor, uint64_t& offset) {
  // Looked up at run time, in the HSA runtime that HIP has loaded, since older ones lack it.
  using Export = int (*)(const void*, size_t, int*, uint64_t*);
  const auto function = reinterpret_cast<Export>(dlsym(RTLD_DEFAULT, "hsa_amd_portable_export_dmabuf"));
  if (!function) throw std::runtime_error("this ROCm lacks hsa_amd_portable_export_dmabuf");
  if (const int status = function(memory, bytes, &descriptor, &offset); status != 0) {
    throw std::runtime_error("hsa_amd_portable_export_dmabuf: HSA status " + std::to_string(status));
  }
}

void enqueueFlags(Stream stream, std::span<const FlagOperation> operations) {
  // Many releases would run these at once instead of capturing them.
  if (captureId(stream) != 0) throw std::runtime_error("HETCCL_GATES=flags cannot be captured on HIP: use auto");
  for (const FlagOperation& operation : operations) {
    if (operation.awaits) {
      GPU_CALL(StreamWaitValue32, stream, operation.flag, 1, hipStreamWaitValueEq, 0xffffffff);
    } else {
      GPU_CALL(StreamWriteValue32, stream, operation.flag, 0, 0);
    }
  }
}

uint64_t captureId(Stream stream) {
  if (!stream) return 0;
  hipStreamCaptureStatus status{};
  unsigned long long id = 0;
  GPU_CALL(StreamGetCaptureInfo, stream, &status, &id);
  return status == hipStreamCaptureStatusNone ? 0 : id + 1;
}

#if HIP_VERSION >= 50300000
void keepWithGraph(Stream stream, std::shared_ptr<void> object) {
  hipStreamCaptureStatus status{};
  hipGraph_t graph = nullptr;
  GPU_CALL(StreamGetCaptureInfo_v2, stream, &status, nullptr, &graph);
  giveToGraph(graph, std::move(object));
}
#else
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void keepWithGraph(Stream, std::shared_ptr<void>) { throw std::runtime_error("graph capture needs HIP 5.3 or later"); }
#endif

}  // namespace hetccl::gpu::vendor
