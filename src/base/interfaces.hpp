#pragma once

#include <span>
#include <string>
#include <vector>

namespace hetccl {

/// One IP address of one of this machine's network interfaces.
struct InterfaceAddress {
  std::string interface;
  std::string ip;
  int prefixLength = 0;
  std::string subnet;  ///< Such as 192.0.2.0/24.
  bool loopback = false;
};

/// Of the interfaces that are up, IPv4 first. IPv6 link-local addresses mean nothing elsewhere and are left out.
std::vector<InterfaceAddress> interfaceAddresses();

/// Those that the patterns of HETCCL_IFNAME name or spell out, in the patterns' order. Throws if there is none.
std::vector<InterfaceAddress> interfaceAddresses(std::span<const std::string> patterns);

/// Ranks with the same text share a kernel and a network namespace: memory, loopback and abstract sockets reach them.
std::string machineIdentity();

std::string hostName();

/// What messages call this machine: HETCCL_HOSTID, if that is set.
inline std::string hostLabel(const std::string& hostId) { return hostId.empty() ? hostName() : hostId; }

}  // namespace hetccl
