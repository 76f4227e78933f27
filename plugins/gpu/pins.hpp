// Pinned host memory. The runtime pins a range once for the whole process, so its users are counted here. Kernels may
// have to reach it at another address than the host does.
#pragma once

#include <cstddef>

namespace hetccl::gpu {

void pin(void* memory, size_t bytes);
void unpin(void* memory);

/// The address at which devices reach pinned memory; null for any other memory.
void* pinnedAlias(const void* memory);

template <class T>
T* onDevice(T* memory) {
  void* alias = pinnedAlias(memory);
  return alias ? static_cast<T*>(alias) : memory;
}

}  // namespace hetccl::gpu
