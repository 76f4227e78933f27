#pragma once

#include <hetccl/plugin.h>

#include <map>
#include <memory>
#include <mutex>

namespace hetccl::gpu {

/// Memory that can be shared. It lives until it has been freed and every rank of this process has closed it.
void* allocateShared(size_t bytes);
void freeShared(void* memory);

/// One device's view of other ranks' memory. The device must be current in every call.
class Ipc {
public:
  explicit Ipc(int device) : device_(device) {}

  /// `memory` may point anywhere into an allocation of this device.
  hetcclIpcHandle share(void* memory) const;
  void* open(const hetcclIpcHandle& handle);
  void close(void* memory);

private:
  void enablePeer(int peer) const;

  int device_;
  std::mutex mutex_;
  std::multimap<void*, std::shared_ptr<void>> opened_;  ///< What keeps each result of open() valid.
};

}  // namespace hetccl::gpu
