#include "ipc.hpp"

#include <unistd.h>

#include <cstring>
#include <random>

#include "vendor.hpp"

namespace hetccl::gpu {
namespace {

struct SharedMemory {
  GPU(IpcMemHandle_t) allocation;
  uint64_t offset;
  // The runtime does not open a handle in the process that made it, where these serve instead.
  uint64_t process;
  void* address;
  int device;
};
static_assert(sizeof(SharedMemory) <= sizeof(hetcclIpcHandle));

/// Process ids alone repeat across containers, and a random number alone is inherited by fork.
uint64_t thisProcess() {
  static const uint64_t salt = uint64_t{std::random_device()()} << 32 | std::random_device()();
  return salt + getpid();
}

}  // namespace

hetcclIpcHandle Ipc::share(void* memory) const {
  void* allocation = vendor::allocationOf(memory);
  SharedMemory shared{};
  GPU_CALL(IpcGetMemHandle, &shared.allocation, allocation);
  shared.offset = static_cast<std::byte*>(memory) - static_cast<std::byte*>(allocation);
  shared.process = thisProcess();
  shared.address = memory;
  shared.device = device_;
  hetcclIpcHandle handle{};
  std::memcpy(&handle, &shared, sizeof shared);
  return handle;
}

void* Ipc::open(const hetcclIpcHandle& handle) {
  SharedMemory shared{};
  std::memcpy(&shared, &handle, sizeof shared);
  if (shared.process == thisProcess()) {
    if (shared.device != device_) enablePeer(shared.device);
    return shared.address;
  }
  void* mapping = nullptr;
  GPU_CALL(IpcOpenMemHandle, &mapping, shared.allocation, GPU(IpcMemLazyEnablePeerAccess));
  const std::lock_guard lock(mutex_);
  return mappings_.emplace(static_cast<std::byte*>(mapping) + shared.offset, mapping)->first;
}

void Ipc::close(void* memory) {
  std::unique_lock lock(mutex_);
  const auto opened = mappings_.extract(memory);
  lock.unlock();
  if (opened) forget(GPU(IpcCloseMemHandle)(opened.mapped()));
}

/// Access stays on afterwards, since the program may have come to rely on it too.
void Ipc::enablePeer(int peer) const {
  const auto result = GPU(DeviceEnablePeerAccess)(peer, 0);
  if (result == GPU(ErrorPeerAccessAlreadyEnabled)) return forget(result);
  check(result, GPU_NAME "DeviceEnablePeerAccess");
}

}  // namespace hetccl::gpu
