#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <span>
#include <string>

#include "base/error.hpp"
#include "base/settings.hpp"

namespace hetccl::net {

template <auto destroy>
struct Destroyer {
  void operator()(auto* object) const { destroy(object); }
};
template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroyer<destroy>>;
using MemoryRegion = Owned<ibv_mr, ibv_dereg_mr>;

/// All that the other end needs in order to connect to a queue pair. It is sent as it is.
struct QueuePairAddress {
  ibv_gid gid{};
  uint32_t number = 0;
  uint16_t lid = 0;
  uint16_t mtu = 0;  ///< An ibv_mtu.
};

/// An open, active RDMA port, with the GID and MTU that were chosen for it.
class Port {
public:
  /// `name` is such as mlx5_0:1.
  Port(const std::string& name, const Settings& settings);

  const std::string& name() const { return name_; }
  uint8_t number() const { return number_; }
  ibv_pd* domain() const { return domain_.get(); }
  ibv_comp_channel* events() const { return events_.get(); }

  QueuePairAddress address(uint32_t queuePair) const;
  ibv_ah_attr pathTo(const QueuePairAddress& remote) const;

  /// Host memory, or device memory through a peer-memory driver.
  MemoryRegion registerMemory(std::span<std::byte> memory, unsigned access) const;
  MemoryRegion registerDmaBuf(std::span<std::byte> memory, int dmaBuf, uint64_t offset, unsigned access) const;

  /// `what` failed for the reason `code`, an errno. Blames the locked-memory limit where that is likely.
  Error error(std::string_view what, int code) const;
  /// Empty while the port is active.
  std::string trouble() const;
  std::string describe() const;

private:
  void open();
  void chooseMtu(ibv_mtu active, std::optional<int> forced);
  void chooseGid(int tableLength, std::optional<int> forced);

  std::string name_;
  uint8_t number_ = 1;
  Owned<ibv_context, ibv_close_device> context_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  Owned<ibv_comp_channel, ibv_destroy_comp_channel> events_;
  ibv_gid_entry gid_{};
  ibv_mtu mtu_ = IBV_MTU_1024;
  uint16_t lid_ = 0;
  bool alwaysGlobal_ = false;  // Every packet needs a routing header.
  uint8_t trafficClass_;
  uint8_t serviceLevel_;
};

}  // namespace hetccl::net
