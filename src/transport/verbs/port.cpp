#include "transport/verbs/port.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <vector>

namespace hetccl::net {
namespace {

int bytesOf(ibv_mtu mtu) { return 128 << mtu; }

/// RoCE v2 is routable and v1 is not; among its addresses, a link-local one is the least likely to reach a peer.
int gidPreference(const ibv_gid_entry& entry) {
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return 0;
  in6_addr address{};
  std::memcpy(&address, entry.gid.raw, sizeof address);
  return IN6_IS_ADDR_V4MAPPED(&address) ? 3 : IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

}  // namespace

Port::Port(const std::string& name, const Settings& settings)
    : name_(name), trafficClass_(settings.ibTrafficClass), serviceLevel_(settings.ibServiceLevel) {
  open();
  if (const std::string why = trouble(); !why.empty()) throw Error(hetcclSystemError, "{}", why);
  domain_.reset(ibv_alloc_pd(context_.get()));
  if (!domain_) throw error("making a protection domain", errno);
  events_.reset(ibv_create_comp_channel(context_.get()));
  if (!events_ || ::fcntl(events_->fd, F_SETFL, O_NONBLOCK) != 0) throw error("making a completion channel", errno);

  ibv_port_attr attributes{};
  if (const int code = ibv_query_port(context_.get(), number_, &attributes)) throw error("querying the port", code);
  lid_ = attributes.lid;
  alwaysGlobal_ = attributes.link_layer == IBV_LINK_LAYER_ETHERNET || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  chooseMtu(attributes.active_mtu, settings.ibMtu);
  chooseGid(attributes.gid_tbl_len, settings.ibGidIndex);
}

void Port::open() {
  const size_t colon = name_.rfind(':');
  if (colon != std::string::npos) number_ = std::atoi(name_.c_str() + colon + 1);
  const Owned<ibv_device*, ibv_free_device_list> devices(ibv_get_device_list(nullptr));
  for (ibv_device** device = devices.get(); device != nullptr && *device != nullptr; ++device) {
    if (name_.substr(0, colon) != ibv_get_device_name(*device)) continue;
    context_.reset(ibv_open_device(*device));
    if (!context_) throw error("opening the device", errno);
    return;
  }
  throw Error(hetcclSystemError, "libibverbs does not find {}: its provider or /dev/infiniband is missing", name_);
}

void Port::chooseMtu(ibv_mtu active, std::optional<int> forced) {
  if (forced > bytesOf(active)) {
    throw Error(hetcclInvalidUsage, "HETCCL_IB_MTU is {}, but {} carries at most {}", *forced, name_, bytesOf(active));
  }
  mtu_ = active;
  while (forced && bytesOf(mtu_) > *forced) mtu_ = static_cast<ibv_mtu>(mtu_ - 1);
}

void Port::chooseGid(int tableLength, std::optional<int> forced) {
  ibv_device_attr device{};
  if (const int code = ibv_query_device(context_.get(), &device)) throw error("querying the device", code);
  std::vector<ibv_gid_entry> entries(static_cast<size_t>(tableLength) * device.phys_port_cnt);
  const ssize_t count = ibv_query_gid_table(context_.get(), entries.data(), entries.size(), 0);
  if (count < 0) throw error("reading the GID table", static_cast<int>(-count));
  entries.resize(count);
  std::erase_if(entries, [&](const ibv_gid_entry& entry) {
    return entry.port_num != number_ || (forced && static_cast<int>(entry.gid_index) != *forced);
  });
  if (entries.empty() && forced) {
    throw Error(hetcclInvalidUsage, "HETCCL_IB_GID_INDEX is {}, but {} has no such GID", *forced, name_);
  }
  if (entries.empty()) throw Error(hetcclSystemError, "{} has no GID: does its interface have an address?", name_);
  gid_ = *std::ranges::max_element(entries, {}, gidPreference);
}

QueuePairAddress Port::address(uint32_t queuePair) const {
  return {gid_.gid, queuePair, lid_, static_cast<uint16_t>(mtu_)};
}

ibv_ah_attr Port::pathTo(const QueuePairAddress& remote) const {
  ibv_ah_attr path{};
  path.dlid = remote.lid;
  path.sl = serviceLevel_;
  path.port_num = number_;
  if (alwaysGlobal_ || remote.gid.global.subnet_prefix != gid_.gid.global.subnet_prefix) {
    path.is_global = 1;
    path.grh.dgid = remote.gid;
    path.grh.sgid_index = gid_.gid_index;
    path.grh.hop_limit = 255;
    path.grh.traffic_class = trafficClass_;
  }
  return path;
}

MemoryRegion Port::registerMemory(std::span<std::byte> memory, unsigned access) const {
  const auto start = reinterpret_cast<uintptr_t>(memory.data());
  MemoryRegion region(ibv_reg_mr_iova2(domain(), memory.data(), memory.size(), start, access));
  if (!region) {
    const int code = errno;
    throw error(fmt::format("registering {} bytes", memory.size()), code);
  }
  return region;
}

MemoryRegion Port::registerDmaBuf(std::span<std::byte> memory, int dmaBuf, uint64_t offset, unsigned access) const {
  const auto start = reinterpret_cast<uintptr_t>(memory.data());
  MemoryRegion region(ibv_reg_dmabuf_mr(domain(), offset, memory.size(), start, dmaBuf, static_cast<int>(access)));
  if (!region) throw error("registering a dma-buf", errno);
  return region;
}

Error Port::error(std::string_view what, int code) const {
  std::string hint;
  rlimit limit{};
  if ((code == ENOMEM || code == EPERM) && ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    hint = fmt::format(" (the locked-memory limit is {} KiB: raise it with ulimit -l)", limit.rlim_cur / KiB);
  }
  return {hetcclSystemError, "{} on {}: {}{}", what, name_, std::generic_category().message(code), hint};
}

std::string Port::trouble() const {
  ibv_port_attr attributes{};
  if (ibv_query_port(context_.get(), number_, &attributes) != 0) return fmt::format("port {} does not answer", name_);
  if (attributes.state == IBV_PORT_ACTIVE) return {};
  return fmt::format("port {} is not active, but {}", name_, ibv_port_state_str(attributes.state));
}

std::string Port::describe() const {
  const char* kind = gid_.gid_type == IBV_GID_TYPE_ROCE_V2   ? "RoCE v2"
                     : gid_.gid_type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1"
                                                             : "InfiniBand";
  return fmt::format("{} ({}, GID {}, MTU {})", name_, kind, gid_.gid_index, bytesOf(mtu_));
}

}  // namespace hetccl::net
