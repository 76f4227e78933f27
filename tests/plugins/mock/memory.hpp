#pragma once

#include <hetccl/plugin.h>

#include <map>
#include <mutex>

#include "base/descriptor.hpp"

namespace hetccl::mock {

/// Names a descriptor for the other processes of this machine.
struct FileLocator {
  pid_t process;
  int descriptor;

  static FileLocator of(const Descriptor& file) { return {getpid(), file.get()}; }
  Descriptor open() const;
};

// Device memory. Its addresses lie in pages that nobody may touch, and stand for those of a second mapping.
void* allocateMemory(size_t bytes);
void releaseMemory(void* memory);
hetcclIpcHandle exportMemory(void* memory);
void* openMemory(const hetcclIpcHandle& handle);
/// Where device memory really lies; null for host memory. Throws if the bytes run past their allocation.
void* backingOf(const void* memory, size_t bytes);

/// The host memory that one device can reach.
class Pins {
public:
  void pin(void* memory, size_t bytes);
  void unpin(void* memory);
  /// Where the device finds an operand. Throws for host memory that is not pinned.
  void* reach(const void* memory, size_t bytes, const char* what);

private:
  std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> ends_;  ///< By their starts.
};

}  // namespace hetccl::mock
