#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/descriptor.hpp"

namespace hetccl {

/// Owned pages of zeroed memory, committed when first touched. A forked child does not inherit them.
class Mapping {
public:
  Mapping() = default;
  /// Private memory.
  explicit Mapping(size_t bytes);
  /// The start of a file from sharedMemoryFile.
  Mapping(const Descriptor& file, size_t bytes);

  std::byte* data() const { return pages_.get(); }
  std::span<std::byte> bytes() const { return {pages_.get(), pages_.get_deleter().size}; }

private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* pages) const;
  };
  void map(size_t bytes, int flags, int fd);

  std::unique_ptr<std::byte, Unmap> pages_;
};

/// A file with no name: /dev/shm does not limit it, and it ends with the last process that holds it.
Descriptor sharedMemoryFile(size_t bytes);

}  // namespace hetccl
