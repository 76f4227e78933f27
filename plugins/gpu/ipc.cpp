#include "ipc.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "base/types.hpp"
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

/// IPC and NICs expose whole pages of this size, which must not hold anybody else's data.
constexpr size_t devicePageBytes = 2 * MiB;

struct Allocations {
  std::mutex mutex;
  std::map<void*, std::shared_ptr<void>> byAddress;
};

Allocations& allocations() {
  static auto* const all = new Allocations;  // Communicators may outlive static destructors.
  return *all;
}

/// Null for memory that the program allocated by itself.
std::shared_ptr<void> ownerOf(void* allocation) {
  const std::lock_guard lock(allocations().mutex);
  const auto found = allocations().byAddress.find(allocation);
  return found == allocations().byAddress.end() ? nullptr : found->second;
}

}  // namespace

void* allocateShared(size_t bytes) {
  const size_t rounded = roundUp(std::max<size_t>(bytes, 1), devicePageBytes);
  OwnedMemory memory(vendor::allocateShareable(std::max(bytes, rounded)));  // The rounding may have overflowed.
  void* address = memory.get();
  const std::lock_guard lock(allocations().mutex);
  allocations().byAddress.emplace(address, std::move(memory));
  return address;
}

void freeShared(void* memory) {
  std::unique_lock lock(allocations().mutex);
  const auto owner = allocations().byAddress.extract(memory);
  lock.unlock();  // Freeing waits for the device.
  if (!owner) throw std::runtime_error("the memory to free was not allocated here");
}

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
  auto* start = static_cast<std::byte*>(shared.address) - shared.offset;
  std::shared_ptr<void> keeper;
  if (shared.process == thisProcess()) {
    if (shared.device != device_) enablePeer(shared.device);
    keeper = ownerOf(start);
  } else {
    void* mapping = nullptr;
    GPU_CALL(IpcOpenMemHandle, &mapping, shared.allocation, GPU(IpcMemLazyEnablePeerAccess));
    keeper = Owned<void*, GPU(IpcCloseMemHandle)>(mapping);
    start = static_cast<std::byte*>(mapping);
  }
  const std::lock_guard lock(mutex_);
  return opened_.emplace(start + shared.offset, std::move(keeper))->first;
}

void Ipc::close(void* memory) {
  std::unique_lock lock(mutex_);
  const auto keeper = opened_.extract(memory);
  lock.unlock();  // Closing waits for the device.
}

/// Access stays on afterwards, since the program may have come to rely on it too.
void Ipc::enablePeer(int peer) const {
  const auto result = GPU(DeviceEnablePeerAccess)(peer, 0);
  if (result == GPU(ErrorPeerAccessAlreadyEnabled)) return forget(result);
  check(result, GPU_NAME "DeviceEnablePeerAccess");
}

}  // namespace hetccl::gpu
