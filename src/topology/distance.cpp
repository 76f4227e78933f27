#include <fmt/core.h>
#include <hwloc.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "topology/discovery.hpp"

namespace hetccl {
namespace {

class PciTree {
public:
  static constexpr int unknown = std::numeric_limits<int>::max();

  PciTree() {
    hwloc_topology_t tree = nullptr;
    if (hwloc_topology_init(&tree) != 0) throw systemError("starting hwloc");
    tree_.reset(tree);
    hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_type_filter(tree, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(tree, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(tree) != 0) throw systemError("reading this machine's layout with hwloc");
  }

  /// How far above the first device lies the bridge, package or machine that also has the second below it.
  int distance(const std::string& from, const std::string& to) const {
    int steps = 0;
    const hwloc_obj* target = find(to);
    for (const hwloc_obj* above = find(from); above; above = above->parent, ++steps) {
      for (const hwloc_obj* other = target; other; other = other->parent) {
        if (other == above) return steps;
      }
    }
    return unknown;
  }

private:
  const hwloc_obj* find(const std::string& address) const {
    return hwloc_get_pcidev_by_busidstring(tree_.get(), address.c_str());
  }

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> tree_{nullptr, hwloc_topology_destroy};
};

/// Something that is no PCI address, for a virtual NIC.
std::string pciAddressOf(const Nic& nic, const std::string& sysfs) {
  const std::string device = nic.rdmaPort.substr(0, nic.rdmaPort.rfind(':'));
  const std::string link = device.empty() ? fmt::format("{}/class/net/{}/device", sysfs, nic.name)
                                          : fmt::format("{}/class/infiniband/{}/device", sysfs, device);
  std::error_code missing;
  return std::filesystem::read_symlink(link, missing).filename();
}

}  // namespace

std::vector<int> nearestNics(std::span<const Nic> nics, const std::string& pciAddress, const std::string& sysfs) {
  std::map<std::string_view, int> least;  // By network.
  for (const Nic& nic : nics) least[nic.network] = PciTree::unknown;
  std::vector<int> distances(nics.size(), PciTree::unknown);
  // Loading hwloc is slow, so it is done only where some network has several NICs to choose from.
  if (!pciAddress.empty() && least.size() < nics.size()) {
    const PciTree tree;
    for (size_t i = 0; i < nics.size(); ++i) {
      distances[i] = tree.distance(pciAddress, pciAddressOf(nics[i], sysfs));
      least[nics[i].network] = std::min(least[nics[i].network], distances[i]);
    }
  }
  std::vector<int> nearest;
  for (int i = 0; i < std::ssize(nics); ++i) {
    if (distances[i] == least[nics[i].network]) nearest.push_back(i);
  }
  return nearest;
}

}  // namespace hetccl
