#include "base/interfaces.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/ip.hpp"
#include "base/text.hpp"

namespace hetccl {
namespace {

InterfaceAddress describeAddress(const ifaddrs& entry) {
  const std::string_view ip = ipBytes(*entry.ifa_addr);
  std::string subnet(ipBytes(*entry.ifa_netmask));
  int length = 0;
  for (size_t i = 0; i < subnet.size(); ++i) {
    length += std::popcount(static_cast<uint8_t>(subnet[i]));
    subnet[i] = static_cast<char>(subnet[i] & ip[i]);
  }
  const std::string_view label = entry.ifa_name;  // An alias has a label such as eth0:1.
  return {std::string(label.substr(0, label.find(':'))), ipText(ip), length,
          fmt::format("{}/{}", ipText(subnet), length), (entry.ifa_flags & IFF_LOOPBACK) != 0};
}

bool isLinkLocal(const sockaddr* address) {
  return address->sa_family == AF_INET6 &&
         IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

}  // namespace

std::vector<InterfaceAddress> interfaceAddresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) throw systemError("listing the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<InterfaceAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
      if (!entry->ifa_addr || !entry->ifa_netmask || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & IFF_UP) && !isLinkLocal(entry->ifa_addr)) {
        found.push_back(describeAddress(*entry));
      }
    }
  }
  return found;
}

std::vector<InterfaceAddress> interfaceAddresses(std::span<const std::string> patterns) {
  std::vector<InterfaceAddress> rest = interfaceAddresses();
  std::vector<InterfaceAddress> named;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const InterfaceAddress& address) {
      return ::fnmatch(pattern.c_str(), address.interface.c_str(), FNM_CASEFOLD) == 0 || pattern == address.ip;
    };
    std::copy_if(rest.begin(), rest.end(), std::back_inserter(named), matches);
    std::erase_if(rest, matches);
  }
  if (!named.empty()) return named;
  std::set<std::string> names;
  for (const InterfaceAddress& address : rest) names.insert(address.interface);
  throw Error(hetcclInvalidArgument, "HETCCL_IFNAME={} names no interface that is up and has an address; {} has {}",
              fmt::join(patterns, ","), hostName(), fmt::join(names, ", "));
}

std::string machineIdentity() {
  const std::string boot = readKernelFile("/proc/sys/kernel/random/boot_id");
  struct stat space {};
  if (boot.empty() || ::stat("/proc/thread-self/ns/net", &space) != 0) {
    throw systemError("reading this machine's identity from /proc");
  }
  return fmt::format("{}/{}", boot, space.st_ino);
}

std::string hostName() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

}  // namespace hetccl
