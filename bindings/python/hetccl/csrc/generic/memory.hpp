#pragma once

#include <map>

#include "../operation.hpp"

namespace hetccl::pytorch {

/// Turns the library's addresses back into tensors. No vendor-neutral call tells where an address lies, so we list
/// the device memory that the library has been given, and take all else for host memory.
class DeviceMemory {
public:
  explicit DeviceMemory(c10::Device device) : device_(device) {}

  c10::Device device() const { return device_; }

  void* allocate(size_t bytes);
  void add(const c10::Storage& storage);
  /// Undoes one `add` or `allocate`.
  void remove(const void* start);
  bool contains(const void* address) const { return find(address, 1).has_value(); }

  /// The bytes, wherever they lie.
  Tensor bytesAt(const void* address, size_t bytes) const;
  /// The values on the device: in place if they lie there and are aligned, else a copy.
  Tensor load(const void* address, size_t count, at::ScalarType type) const;
  void store(void* address, const Tensor& values) const;

private:
  std::optional<c10::Storage> find(const void* address, size_t bytes) const;

  c10::Device device_;
  mutable std::mutex mutex_;
  std::multimap<const void*, c10::Storage> storages_;
};

}  // namespace hetccl::pytorch
