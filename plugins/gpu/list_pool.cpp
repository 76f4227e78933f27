#include "list_pool.hpp"

#include <algorithm>
#include <bit>

#include "kernels.hpp"

namespace hetccl::gpu {
namespace {

constexpr size_t firstSlabBytes = size_t{4} << 20;
constexpr size_t smallestListBytes = 2048;
constexpr size_t wordPerBlockBytes = maxPollingBlocks * sizeof(uint32_t);
/// A slab's device memory mirrors its host memory at this scale, which gives every list room for its counters.
constexpr size_t mirrorScale = smallestListBytes / wordPerBlockBytes;

bool isFree(const std::shared_ptr<ListPool::List>& list) {
  if (list->held.load(std::memory_order_acquire)) return false;
  return std::all_of(list->finished, list->finished + list->runningBlocks, [](uint32_t& finished) {
    return std::atomic_ref(finished).load(std::memory_order_acquire) == 1;  // The block's reads come before our writes.
  });
}

}  // namespace

ListPool::ListPool() { grow(firstSlabBytes); }

std::shared_ptr<ListPool::List> ListPool::take(size_t words) {
  const size_t bytes = std::bit_ceil(std::max(smallestListBytes, wordPerBlockBytes + words * sizeof(uint64_t)));
  const std::lock_guard lock(mutex_);
  std::shared_ptr<List> list = findFree(bytes);
  if (!list) list = carve(bytes);
  lists_[bytes].push_back(list);
  list->held.store(true, std::memory_order_relaxed);
  list->runningBlocks = 0;
  std::fill_n(list->finished, maxPollingBlocks, 0);
  // A graph may drop its copy after the pool has gone, so the deleter keeps the bookkeeping alive.
  return {list.get(), [list](List*) { list->held.store(false, std::memory_order_release); }};
}

std::shared_ptr<ListPool::List> ListPool::findFree(size_t bytes) {
  auto& lists = lists_[bytes];
  const auto found = std::find_if(lists.begin(), lists.end(), isFree);
  if (found == lists.end()) return nullptr;
  std::shared_ptr<List> list = *found;
  lists.erase(found);
  return list;
}

std::shared_ptr<ListPool::List> ListPool::carve(size_t bytes) {
  if (slabs_.back().bytes - slabs_.back().used < bytes) grow(std::max(bytes, 2 * slabs_.back().bytes));
  Slab& slab = slabs_.back();
  std::byte* start = static_cast<std::byte*>(slab.host.get()) + slab.used;
  auto list = std::make_shared<List>();
  list->finished = reinterpret_cast<uint32_t*>(start);
  list->words = reinterpret_cast<uint64_t*>(start + wordPerBlockBytes);
  list->counters = static_cast<uint32_t*>(slab.device.get()) + slab.used / mirrorScale / sizeof(uint32_t);
  slab.used += bytes;
  return list;
}

void ListPool::grow(size_t bytes) {
  void* memory = nullptr;
  GPU_CALL(Malloc, &memory, bytes / mirrorScale);
  OwnedMemory device(memory);
  slabs_.push_back({{vendor::allocateHost(bytes), vendor::freeHost}, std::move(device), bytes, 0});
}

}  // namespace hetccl::gpu
