#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "topology/topology.hpp"

namespace hetccl {

struct LocalDevice {
  std::string name;  ///< Such as cuda:1.
  std::string vendor;
  std::string pciAddress;  ///< Empty if it has none.
  std::string arithmetic;
  uint32_t reduceTypes = 0;
  NativeSupport native;
};

/// This rank's part of the topology, as bytes for `assemble`. `controlAddress` is from Control::address().
std::string describeSelf(const Settings& settings, const LocalDevice& device, const std::string& controlAddress);

/// From every rank's description, by rank.
Topology assemble(std::span<const std::string> descriptions);
/// What another rank has assembled and encoded. Throws unless it is a sound topology of so many ranks.
Topology decodeTopology(std::string_view bytes, int ranks);

/// The NICs that a rank of this machine may use: the interface that has `controlAddress` or those that HETCCL_IFNAME
/// names, and the active RDMA ports. Other interfaces are left out, since many have the same subnet on every machine
/// and lead nowhere.
std::vector<Nic> findNics(const Settings& settings, const std::string& controlAddress,
                          const std::string& sysfs = "/sys");

/// The indices of the NICs that are nearest to a PCI device, on each network.
std::vector<int> nearestNics(std::span<const Nic> nics, const std::string& pciAddress,
                             const std::string& sysfs = "/sys");

}  // namespace hetccl
