#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/interfaces.hpp"
#include "base/text.hpp"
#include "topology/discovery.hpp"

namespace hetccl {
namespace {

std::vector<std::string> namesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

/// Its network is the subnet of the control address if it has that, or else of its first address.
Nic interfaceNic(const std::string& name, const std::vector<InterfaceAddress>& all, const std::string& controlAddress,
                 const std::string& sysfs) {
  Nic nic{name};
  for (const InterfaceAddress& address : all) {
    if (address.interface != name) continue;
    const bool leads = nic.addresses.empty() || address.ip == controlAddress;
    nic.addresses.insert(leads ? nic.addresses.begin() : nic.addresses.end(),
                         fmt::format("{}/{}", address.ip, address.prefixLength));
    if (leads) nic.network = address.subnet;
  }
  const auto megabits = parseNumber<int>(readKernelFile(fmt::format("{}/class/net/{}/speed", sysfs, name)));
  nic.speed = std::max(megabits.value_or(0), 0) * 1e6 / 8;
  return nic;
}

struct RdmaPort {
  std::string name;       ///< Such as mlx5_0:1.
  std::string interface;  ///< For RoCE.
  std::string subnet;     ///< For InfiniBand.
  double speed = 0;
};

RdmaPort readRdmaPort(std::string name, const std::string& folder) {
  RdmaPort port{std::move(name)};
  if (const auto rate = parseQuantity(readKernelFile(folder + "/rate"))) port.speed = rate->number * 1e9 / 8;
  if (readKernelFile(folder + "/link_layer") == "InfiniBand") {
    const std::string gid = readKernelFile(folder + "/gids/0");
    port.subnet = "infiniband " + gid.substr(0, gid.size() / 2);
    return port;
  }
  // A container sees only the entries of its own interfaces, wherever they are in the table.
  for (int index = 0; index < 256 && port.interface.empty(); ++index) {
    port.interface = readKernelFile(fmt::format("{}/gid_attrs/ndevs/{}", folder, index));
  }
  return port;
}

std::vector<RdmaPort> activeRdmaPorts(const std::vector<std::string>& patterns, const std::string& sysfs) {
  std::vector<RdmaPort> ports;
  std::vector<std::string> active;
  for (const std::string& device : namesIn(sysfs + "/class/infiniband")) {
    const std::string folder = fmt::format("{}/class/infiniband/{}/ports/", sysfs, device);
    for (const std::string& number : namesIn(folder)) {
      if (!readKernelFile(folder + number + "/state").ends_with("ACTIVE")) continue;
      const std::string& name = active.emplace_back(fmt::format("{}:{}", device, number));
      const auto matches = [&](const std::string& pattern) {
        return ::fnmatch(pattern.c_str(), device.c_str(), FNM_CASEFOLD) == 0 ||
               ::fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
      };
      if (patterns.empty() || std::any_of(patterns.begin(), patterns.end(), matches)) {
        ports.push_back(readRdmaPort(name, folder + number));
      }
    }
  }
  if (ports.empty() && !patterns.empty()) {
    throw Error(hetcclInvalidArgument, "HETCCL_IB_DEVICES={} names no active RDMA port; {} has {}",
                fmt::join(patterns, ","), hostName(),
                active.empty() ? "none" : fmt::to_string(fmt::join(active, ", ")));
  }
  return ports;
}

std::vector<Nic>::iterator findNic(std::vector<Nic>& nics, const std::string& name) {
  return std::find_if(nics.begin(), nics.end(), [&](const Nic& nic) { return nic.name == name; });
}

}  // namespace

std::vector<Nic> findNics(const Settings& settings, const std::string& controlAddress, const std::string& sysfs) {
  const std::vector<InterfaceAddress> all = interfaceAddresses();
  const bool named = !settings.interfaces.empty();
  std::vector<Nic> nics;
  for (const InterfaceAddress& address : named ? interfaceAddresses(settings.interfaces) : all) {
    if ((named || address.ip == controlAddress) && findNic(nics, address.interface) == nics.end()) {
      nics.push_back(interfaceNic(address.interface, all, controlAddress, sysfs));
    }
  }
  if (!settings.transports.verbs) return nics;

  for (const RdmaPort& port : activeRdmaPorts(settings.ibDevices, sysfs)) {
    const auto known = findNic(nics, port.interface);
    if (known != nics.end()) {
      if (known->rdmaPort.empty()) known->rdmaPort = port.name;
      if (known->speed == 0) known->speed = port.speed;
      continue;
    }
    Nic nic = port.interface.empty() ? Nic{port.name} : interfaceNic(port.interface, all, controlAddress, sysfs);
    if (nic.network.empty()) nic.network = port.subnet;
    // A RoCE port with no address is seldom meant to be used.
    if (nic.network.empty() && settings.ibDevices.empty()) continue;
    if (nic.network.empty()) nic.network = "roce";
    if (nic.speed == 0) nic.speed = port.speed;
    nic.rdmaPort = port.name;
    nics.push_back(std::move(nic));
  }
  return nics;
}

}  // namespace hetccl
