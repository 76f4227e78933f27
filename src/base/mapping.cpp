#include "base/mapping.hpp"

#include <sys/mman.h>

#include "base/error.hpp"

namespace hetccl {

Mapping::Mapping(size_t bytes) { map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

Mapping::Mapping(const Descriptor& file, size_t bytes) { map(bytes, MAP_SHARED, file.get()); }

void Mapping::map(size_t bytes, int flags, int fd) {
  if (bytes == 0) return;
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
  if (pages == MAP_FAILED) throw systemError(fmt::format("mapping {} bytes", bytes));
  pages_ = {static_cast<std::byte*>(pages), Unmap{bytes}};
  // Copy on write after a fork would move the pages away from a device or NIC that has pinned them.
  if (::madvise(pages, bytes, MADV_DONTFORK) != 0) throw systemError("madvise(MADV_DONTFORK)");
}

void Mapping::Unmap::operator()(std::byte* pages) const { ::munmap(pages, size); }

Descriptor sharedMemoryFile(size_t bytes) {
  Descriptor file(::memfd_create("hetccl", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) {
    throw systemError(fmt::format("creating {} bytes of shared memory", bytes));
  }
  return file;
}

}  // namespace hetccl
