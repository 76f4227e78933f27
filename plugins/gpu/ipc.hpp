#pragma once

#include <hetccl/plugin.h>

#include <map>
#include <mutex>

namespace hetccl::gpu {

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
  std::multimap<void*, void*> mappings_;  ///< From what open() returned to its mapping, for other processes' memory.
};

}  // namespace hetccl::gpu
