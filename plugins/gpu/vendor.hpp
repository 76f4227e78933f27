// CUDA and HIP under one set of names. GPU(Name) is what differs only in its prefix; the functions declared here
// differ in more, and are defined in vendor_cuda.cpp and vendor_hip.cpp. They throw std::runtime_error.
#pragma once

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#define GPU_NAME "hip"
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#define GPU_NAME "cuda"
#endif

#include <hetccl/hetccl.h>

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

/// Calls the runtime, and throws an error that names the function if it fails.
#define GPU_CALL(name, ...) ::hetccl::gpu::check(GPU(name)(__VA_ARGS__), GPU_NAME #name)

namespace hetccl::gpu {

using Stream = GPU(Stream_t);

/// For results that are expected or beyond remedy. The program may share the runtime's last error with us.
inline void forget(GPU(Error_t) result) {
  if (result != GPU(Success)) static_cast<void>(GPU(GetLastError)());
}

inline void check(GPU(Error_t) result, const char* call) {
  forget(result);
  if (result != GPU(Success)) throw std::runtime_error(std::string(call) + ": " + GPU(GetErrorString)(result));
}

/// A wait until a flag is 1, or a store of 0 to it.
struct FlagOperation {
  uint32_t* flag;
  bool awaits;
};

/// Managed memory counts as the device's.
enum class MemoryKind { device, pinned, pageable };

namespace vendor {

struct Properties {
  std::string model;
  int multiprocessors = 0;
  bool nativeOcp = false;   ///< The collective library's fp8 types are the OCP ones on this device.
  bool nativeFnuz = false;  ///< They are the FNUZ ones.
};

struct Traits {
  const char* nativeName;
  const char* nativeStem;  ///< The library's file name without its version.
  const char* nativeFile;
  const char* nativeFolder;      ///< Where the vendor installs it.
  const char* wheelFolder;       ///< Where PyTorch's wheels put it, below site-packages.
  const char* blockingVariable;  ///< When it is 1, a kernel's launch returns only once the kernel has ended.
  bool nativeFlags;              ///< A stream waits for a flag without a kernel, also in a captured graph.
};
extern const Traits traits;

int countDevices();
/// The device that this thread or process already uses, or -1. It does not start the runtime.
int deviceInUse();
Properties properties(int index);

/// What binds this thread to a device, and how to put it back without creating a context.
uintptr_t binding();
void restoreBinding(uintptr_t binding);

/// Device memory that peers and NICs can write.
void* allocateShareable(size_t bytes);
/// Pinned memory with one address for host and device.
void* allocateHost(size_t bytes);
void freeHost(void* memory);
MemoryKind kindOf(const void* memory);
/// The start of the allocation that holds `memory`.
void* allocationOf(void* memory);
void exportDmaBuf(void* memory, size_t bytes, int& descriptor, uint64_t& offset);

/// With the flags at their device addresses.
void enqueueFlags(Stream stream, std::span<const FlagOperation> operations);
template <void (*function)(void*)>
void enqueueCallback(Stream stream, void* argument) {
#if defined(__HIP_PLATFORM_AMD__) && HIP_VERSION < 50300000
  GPU_CALL(
      StreamAddCallback, stream, [](Stream, hipError_t, void* data) { function(data); }, argument, 0);
#else
  GPU_CALL(LaunchHostFunc, stream, function, argument);
#endif
}

/// 0 unless the stream is being captured.
uint64_t captureId(Stream stream);
/// Keeps `object` until no graph can replay what `stream` is capturing. Its deleter must not call the runtime.
void keepWithGraph(Stream stream, std::shared_ptr<void> object);

}  // namespace vendor

/// Binds this thread to a device for a while, and keeps its calls from breaking a capture that they are no part of.
class DeviceScope {
public:
  explicit DeviceScope(int index) : previous_(vendor::binding()) {
    GPU_CALL(SetDevice, index);
    forget(GPU(ThreadExchangeStreamCaptureMode)(&mode_));
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    forget(GPU(ThreadExchangeStreamCaptureMode)(&mode_));
    vendor::restoreBinding(previous_);
  }

private:
  uintptr_t previous_;
  GPU(StreamCaptureMode) mode_ = GPU(StreamCaptureModeRelaxed);
};

/// Owns a handle of the runtime.
template <class Handle, GPU(Error_t) (*destroy)(Handle)>
struct Destroyer {
  void operator()(Handle handle) const { forget(destroy(handle)); }
};
template <class Handle, GPU(Error_t) (*destroy)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, destroy>>;

using OwnedMemory = Owned<void*, GPU(Free)>;
using OwnedStream = Owned<Stream, GPU(StreamDestroy)>;

inline OwnedStream createStream() {
  Stream stream = nullptr;
  GPU_CALL(StreamCreateWithFlags, &stream, GPU(StreamNonBlocking));
  return OwnedStream(stream);
}

}  // namespace hetccl::gpu
