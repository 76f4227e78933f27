#include "memory.hpp"

namespace hetccl::pytorch {
namespace {

size_t offsetIn(const c10::Storage& storage, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(storage.data());
}

}  // namespace

void* DeviceMemory::allocate(size_t bytes) {
  const Tensor block = at::empty({static_cast<int64_t>(bytes)}, at::dtype(at::kByte).device(device_));
  // The allocator may hand out memory that the current stream is still using, and we will use it on others.
  if (!device_.is_cpu()) c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).synchronize();
  add(block.storage());
  return block.data_ptr();
}

void DeviceMemory::add(const c10::Storage& storage) {
  const std::lock_guard lock(mutex_);
  storages_.emplace(storage.data(), storage);
}

void DeviceMemory::remove(const void* start) {
  decltype(storages_)::node_type removed;  // Outlives the lock, since freeing it may take Python's.
  const std::lock_guard lock(mutex_);
  removed = storages_.extract(start);
}

std::optional<c10::Storage> DeviceMemory::find(const void* address, size_t bytes) const {
  const std::lock_guard lock(mutex_);
  for (auto entry = std::make_reverse_iterator(storages_.upper_bound(address)); entry != storages_.rend(); ++entry) {
    if (offsetIn(entry->second, address) + bytes <= entry->second.nbytes()) return entry->second;
  }
  return std::nullopt;
}

Tensor DeviceMemory::bytesAt(const void* address, size_t bytes) const {
  const auto length = static_cast<int64_t>(bytes);
  const auto storage = find(address, bytes);
  if (!storage) return at::from_blob(const_cast<void*>(address), {length}, at::kByte);
  return at::empty({0}, at::dtype(at::kByte).device(device_))
      .set_(*storage, offsetIn(*storage, address), {length}, {1});
}

Tensor DeviceMemory::load(const void* address, size_t count, at::ScalarType type) const {
  const Tensor bytes = bytesAt(address, count * c10::elementSize(type));
  if (contains(address) && bytes.storage_offset() % c10::elementSize(type) == 0) return bytes.view(type);
  return at::empty(bytes.sizes(), bytes.options().device(device_)).copy_(bytes).view(type);
}

void DeviceMemory::store(void* address, const Tensor& values) const {
  if (address != values.data_ptr()) bytesAt(address, values.nbytes()).copy_(values.view(at::kByte));
}

}  // namespace hetccl::pytorch
