#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/settings.hpp"

/// Every socket made here is non-blocking, and neither exec nor fork passes it on.
namespace hetccl::control {

struct Address {
  std::string host;  ///< An IP address, or @ and the name of an abstract unix socket.
  uint16_t port = 0;

  bool isUnix() const { return host.starts_with('@'); }
  std::string text() const;
  void fields(auto& visit) { visit(host, port); }
};

/// The IP addresses of a name, or the one of an address. Throws if there is none.
std::vector<std::string> resolve(const std::string& host);

/// An empty host stands for all interfaces, in IPv4 and IPv6. The result is empty if the address is taken.
Descriptor tryToListen(const Address& address);

/// On the first port of the range that is free. Throws if none is.
Descriptor listenOn(const std::string& host, PortRange ports);

/// Empty if no client is waiting.
Descriptor acceptClient(const Descriptor& listener);

/// The socket becomes readable or reports an error later. Empty if it fails at once; then errno says why.
Descriptor startConnecting(const Address& to, const std::string& fromIp);

Address localAddress(const Descriptor& socket);

/// Whether both ends have one address, so that no NIC or switch lies between them.
bool isLoopback(const Descriptor& socket);

/// False only for a unix socket whose other end belongs to another user.
bool mayBeSameUser(const Descriptor& socket);

void sendDescriptor(const Descriptor& socket, const Descriptor& passed);
/// Empty if none came in that time.
Descriptor receiveDescriptor(const Descriptor& socket, std::chrono::milliseconds patience);

}  // namespace hetccl::control
