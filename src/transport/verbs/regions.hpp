#pragma once

#include <array>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "device/device.hpp"
#include "transport/verbs/port.hpp"

namespace hetccl::net {

inline constexpr size_t maxPorts = 8;  ///< That one rank uses.

/// The memory that a rank's RDMA ports may reach, and through them its peers. From any thread.
class Regions : public std::enable_shared_from_this<Regions> {
public:
  /// By port.
  struct Keys {
    std::array<uint32_t, maxPorts> local{};
    std::array<uint32_t, maxPorts> remote{};
    bool onDevice = false;
  };

  explicit Regions(std::vector<Port> ports) : ports_(std::move(ports)) {}

  const std::vector<Port>& ports() const { return ports_; }

  /// Each registers the memory with all ports or throws. It stays registered until the result is destroyed.
  std::shared_ptr<void> addHostMemory(std::span<std::byte> memory);
  /// Through a dma-buf, or else through a peer-memory driver.
  std::shared_ptr<void> addDeviceMemory(std::span<std::byte> memory, Device& device);

  std::optional<Keys> find(const std::byte* data, size_t bytes) const;

private:
  struct Region {
    std::span<std::byte> memory;
    std::vector<MemoryRegion> handles;
    Keys keys;
  };

  std::shared_ptr<void> add(std::span<std::byte> memory, bool onDevice,
                            const std::function<MemoryRegion(const Port&)>& registerWith);

  const std::vector<Port> ports_;
  mutable std::mutex mutex_;
  std::list<Region> regions_;
};

}  // namespace hetccl::net
