#include "plugins/mock/memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/types.hpp"

namespace hetccl::mock {
namespace {

constexpr size_t deviceCapacity = size_t{1} << 36;

struct Region {
  Descriptor file;
  Mapping backing;
  Mapping addresses;  ///< Longer than the memory, so that its end is still taken for the device's.
  size_t bytes;
};

struct Export {
  FileLocator file;
  size_t bytes;
};

struct Regions {
  std::mutex mutex;
  std::map<const void*, Region> all;

  auto startingAt(void* memory) {
    const auto found = all.find(memory);
    if (found == all.end()) throw Error(hetcclInvalidArgument, "{} is not the start of device memory", memory);
    return found;
  }
};

Regions& regions() {
  static auto& instance = *new Regions;  // Streams may outlive main.
  return instance;
}

void* addRegion(Descriptor file, size_t bytes) {
  Mapping backing(file, bytes);
  Mapping addresses(bytes + 1);
  void* memory = addresses.data();
  if (mprotect(memory, bytes + 1, PROT_NONE) != 0) throw systemError("mprotect");
  const std::lock_guard lock(regions().mutex);
  regions().all.emplace(memory, Region{std::move(file), std::move(backing), std::move(addresses), bytes});
  return memory;
}

}  // namespace

Descriptor FileLocator::open() const {
  const std::string path = fmt::format("/proc/{}/fd/{}", process, descriptor);
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) throw systemError(path);
  return file;
}

void* allocateMemory(size_t bytes) {
  if (bytes > deviceCapacity) throw Error(hetcclSystemError, "out of device memory");
  return addRegion(sharedMemoryFile(bytes), bytes);
}

void releaseMemory(void* memory) {
  const std::lock_guard lock(regions().mutex);
  regions().all.erase(regions().startingAt(memory));
}

hetcclIpcHandle exportMemory(void* memory) {
  const std::lock_guard lock(regions().mutex);
  const Region& region = regions().startingAt(memory)->second;
  const Export exported{FileLocator::of(region.file), region.bytes};
  hetcclIpcHandle handle{};
  std::memcpy(&handle, &exported, sizeof exported);
  return handle;
}

void* openMemory(const hetcclIpcHandle& handle) {
  Export exported{};
  std::memcpy(&exported, &handle, sizeof exported);
  return addRegion(exported.file.open(), exported.bytes);
}

void* backingOf(const void* memory, size_t bytes) {
  const std::lock_guard lock(regions().mutex);
  const auto after = regions().all.upper_bound(memory);
  if (after == regions().all.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  const size_t offset = static_cast<const std::byte*>(memory) - region.addresses.data();
  if (offset > region.bytes) return nullptr;
  if (bytes > region.bytes - offset)
    throw Error(hetcclInvalidArgument, "{} bytes at offset {} overrun an allocation of {}", bytes, offset,
                region.bytes);
  return region.backing.data() + offset;
}

void Pins::pin(void* memory, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(memory);
  if (start % getpagesize() != 0) throw Error(hetcclInvalidArgument, "{} does not start a page", memory);
  if (backingOf(memory, 0)) throw Error(hetcclInvalidArgument, "{} is device memory", memory);
  const std::lock_guard lock(mutex_);
  const auto after = ends_.lower_bound(start + bytes);
  if (after != ends_.begin() && std::prev(after)->second > start)
    throw Error(hetcclInvalidArgument, "some of the {} bytes at {} are pinned already", bytes, memory);
  ends_[start] = start + roundUp(bytes, getpagesize());
}

void Pins::unpin(void* memory) {
  const std::lock_guard lock(mutex_);
  ends_.erase(reinterpret_cast<uintptr_t>(memory));
}

void* Pins::reach(const void* memory, size_t bytes, const char* what) {
  if (void* backing = backingOf(memory, bytes)) return backing;
  const auto start = reinterpret_cast<uintptr_t>(memory);
  const std::lock_guard lock(mutex_);
  const auto after = ends_.upper_bound(start);
  if (bytes > 0 && (after == ends_.begin() || std::prev(after)->second < start + bytes))
    throw Error(hetcclInvalidArgument, "{} at {} is host memory that is not pinned", what, memory);
  return const_cast<void*>(memory);
}

}  // namespace hetccl::mock
