#include "runtime/page_copies.hpp"

#include <array>
#include <cstring>

#include "device/host_reduce.hpp"

namespace hetccl {

/// A short copy must fetch each line of the slot from the receiver's cache, and a long one just overwrites it. So short
/// rows are put together first.
void gatherPages(const Pages& pages, size_t offset, void* slot, size_t bytes) {
  const auto gather = [&](size_t skip, size_t count, std::byte* to) {
    pages.forEachPiece(offset + skip, count,
                       [&](std::byte* piece, size_t at, size_t length) { std::memcpy(to + at, piece, length); });
  };
  auto* to = static_cast<std::byte*>(slot);
  if (pages.rowBytes >= 4 * KiB) return gather(0, bytes, to);
  alignas(cacheLine) std::array<std::byte, 16 * KiB> batch;
  for (size_t done = 0; done < bytes; done += batch.size()) {
    const size_t count = std::min(batch.size(), bytes - done);
    gather(done, count, batch.data());
    std::memcpy(to + done, batch.data(), count);
  }
}

void scatterPages(const Pages& pages, size_t offset, const void* slot, size_t bytes, bool pastCache) {
  pages.forEachPiece(offset, bytes, [&](std::byte* to, size_t at, size_t length) {
    const void* from = static_cast<const std::byte*>(slot) + at;
    if (pastCache && length >= 4 * KiB) {  // Below that, the fence would cost more than the cache.
      copyStreaming(to, from, length);
    } else {
      std::memcpy(to, from, length);
    }
  });
}

}  // namespace hetccl
