#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "vendor.hpp"

namespace hetccl::gpu {

/// Memory for the polling kernel's lists. It is reused once a kernel says that it has finished, and is freed only with
/// the pool, since freeing waits for the device. The device must be current in every call.
class ListPool {
public:
  struct List {
    uint32_t* finished = nullptr;
    uint64_t* words = nullptr;
    uint32_t* counters = nullptr;
    unsigned runningBlocks = 0;     ///< Its holder sets this after a launch that may outlast the holding.
    std::atomic<bool> held{false};  ///< Its release publishes `runningBlocks`.
  };

  ListPool();

  /// A list of at least so many words, which nobody else gets while the pointer or a copy of it lives.
  std::shared_ptr<List> take(size_t words);

private:
  struct Slab {
    std::unique_ptr<void, void (*)(void*)> host;
    OwnedMemory device;  ///< Freed first, which waits for the kernels that read `host`.
    size_t bytes;
    size_t used;
  };

  void grow(size_t bytes);
  std::shared_ptr<List> carve(size_t bytes);
  std::shared_ptr<List> findFree(size_t bytes);

  std::mutex mutex_;
  std::vector<Slab> slabs_;
  std::map<size_t, std::deque<std::shared_ptr<List>>> lists_;  ///< By size, the longest unused first.
};

}  // namespace hetccl::gpu
