#include "transport/verbs/regions.hpp"

#include "base/descriptor.hpp"

namespace hetccl::net {
namespace {

constexpr unsigned hostAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING;
/// Reading is for our own flushes. The queue pairs of peers do not allow it.
constexpr unsigned deviceAccess = hostAccess | IBV_ACCESS_REMOTE_READ;

}  // namespace

std::shared_ptr<void> Regions::add(std::span<std::byte> memory, bool onDevice,
                                   const std::function<MemoryRegion(const Port&)>& registerWith) {
  Region region{memory};
  region.keys.onDevice = onDevice;
  for (size_t i = 0; i < ports_.size(); ++i) {
    const MemoryRegion& handle = region.handles.emplace_back(registerWith(ports_[i]));
    region.keys.local[i] = handle->lkey;
    region.keys.remote[i] = handle->rkey;
  }
  std::unique_lock lock(mutex_);
  const auto added = regions_.insert(regions_.end(), std::move(region));
  lock.unlock();
  return {&*added, [self = shared_from_this(), added](void*) {
            std::list<Region> removed;  // Deregistering is slow, so it happens outside the lock.
            const std::lock_guard guard(self->mutex_);
            removed.splice(removed.end(), self->regions_, added);
          }};
}

std::shared_ptr<void> Regions::addHostMemory(std::span<std::byte> memory) {
  return add(memory, false, [&](const Port& port) { return port.registerMemory(memory, hostAccess); });
}

std::shared_ptr<void> Regions::addDeviceMemory(std::span<std::byte> memory, Device& device) {
  std::string dmaBufFailure;
  try {
    int fd = -1;
    uint64_t offset = 0;
    device.check(device.plugin().exportDmaBuf(device.handle(), memory.data(), memory.size(), &fd, &offset),
                 "exporting a dma-buf");
    const Descriptor dmaBuf(fd);
    return add(memory, true, [&](const Port& port) { return port.registerDmaBuf(memory, fd, offset, deviceAccess); });
  } catch (const Error& error) {
    dmaBufFailure = error.what();
  }
  try {
    return add(memory, true, [&](const Port& port) { return port.registerMemory(memory, deviceAccess); });
  } catch (const Error& error) {
    throw Error(error.code(), "{}; and as peer memory, {}", dmaBufFailure, error.what());
  }
}

std::optional<Regions::Keys> Regions::find(const std::byte* data, size_t bytes) const {
  const std::lock_guard lock(mutex_);
  for (const Region& region : regions_) {
    const size_t start = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(region.memory.data());
    if (start <= region.memory.size() && bytes <= region.memory.size() - start) return region.keys;
  }
  return std::nullopt;
}

}  // namespace hetccl::net
