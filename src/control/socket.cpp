#include "control/socket.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/ip.hpp"

namespace hetccl::control {
namespace {

constexpr int socketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

struct SystemAddress {
  union {
    sockaddr_un local{};
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t length = sizeof(sockaddr_un);
};

SystemAddress toSystem(const Address& address) {
  SystemAddress result;
  if (address.isUnix()) {
    result.local.sun_family = AF_UNIX;
    const size_t length = address.host.copy(result.local.sun_path + 1, sizeof result.local.sun_path - 1, 1);
    result.length = offsetof(sockaddr_un, sun_path) + 1 + length;
  } else if (::inet_pton(AF_INET, address.host.c_str(), &result.v4.sin_addr) == 1) {
    result.v4.sin_family = AF_INET;
    result.v4.sin_port = htons(address.port);
    result.length = sizeof result.v4;
  } else if (::inet_pton(AF_INET6, address.host.c_str(), &result.v6.sin6_addr) == 1) {
    result.v6.sin6_family = AF_INET6;
    result.v6.sin6_port = htons(address.port);
    result.length = sizeof result.v6;
  } else {
    throw Error(hetcclInvalidArgument, "'{}' is not an IP address", address.host);
  }
  return result;
}

/// An IPv4 address that an IPv6 socket reports comes out as IPv4.
Address fromSystem(const sockaddr& address) {
  if (address.sa_family == AF_UNIX) return {"@"};
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  const bool mapped = address.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr);
  // The port lies at the same place in both families.
  return {ipText(ipBytes(address).substr(mapped ? 12 : 0)),
          ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port)};
}

void setOption(const Descriptor& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

/// An accepted socket takes over its listener's TCP_NODELAY.
Descriptor openSocket(int family) {
  Descriptor socket = Descriptor::uninherited([&] { return ::socket(family, SOCK_STREAM | socketFlags, 0); });
  if (socket && family != AF_UNIX) setOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

/// A message of one byte with room for one descriptor.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> room{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = room.data(), .msg_controllen = room.size()};
};

}  // namespace

std::string Address::text() const {
  if (isUnix()) return "a socket of this machine";
  if (host.empty()) return fmt::format("port {}", port);
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::vector<std::string> resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), nullptr, &hints, &first)) {
    throw Error(hetcclSystemError, "cannot find the address of '{}': {}", host, ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
    addresses.push_back(fromSystem(*entry->ai_addr).host);
  }
  return addresses;
}

Descriptor tryToListen(const Address& address) {
  const SystemAddress where = toSystem({address.host.empty() ? "::" : address.host, address.port});
  Descriptor socket = openSocket(where.any.sa_family);
  if (!socket && errno == EAFNOSUPPORT && address.host.empty()) return tryToListen({"0.0.0.0", address.port});
  if (!socket) throw systemError("opening a socket");
  setOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.host.empty()) setOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (::bind(socket.get(), &where.any, where.length) == 0 && ::listen(socket.get(), maxRanks) == 0) return socket;
  if (errno == EADDRINUSE) return {};
  throw systemError(fmt::format("listening on {}", address.text()));
}

Descriptor listenOn(const std::string& host, PortRange ports) {
  for (int port = ports.first; port <= ports.last; ++port) {
    if (Descriptor listener = tryToListen({host, static_cast<uint16_t>(port)})) return listener;
  }
  if (ports.first == 0) throw Error(hetcclSystemError, "this machine has no free port to listen on");
  throw Error(hetcclSystemError,
              "every port of HETCCL_PORTS={}-{} is taken; each rank of each communicator needs one, and so does each "
              "meeting point",
              ports.first, ports.last);
}

Descriptor acceptClient(const Descriptor& listener) {
  Descriptor client = Descriptor::uninherited([&] { return ::accept4(listener.get(), nullptr, nullptr, socketFlags); });
  if (!client && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
    throw systemError("accepting a connection");
  }
  return client;
}

Descriptor startConnecting(const Address& to, const std::string& fromIp) {
  const SystemAddress target = toSystem(to);
  Descriptor socket = openSocket(target.any.sa_family);
  if (!socket) return socket;
  int result = 0;
  if (!fromIp.empty()) {
    const SystemAddress source = toSystem({fromIp});
    setOption(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    result = ::bind(socket.get(), &source.any, source.length);
  }
  if (result == 0 && (::connect(socket.get(), &target.any, target.length) == 0 || errno == EINPROGRESS)) return socket;
  const int cause = errno;
  socket = {};
  errno = cause;
  return socket;
}

Address localAddress(const Descriptor& socket) {
  SystemAddress address;
  if (::getsockname(socket.get(), &address.any, &address.length) != 0) throw systemError("getsockname");
  return fromSystem(address.any);
}

bool isLoopback(const Descriptor& socket) {
  SystemAddress peer;
  return ::getpeername(socket.get(), &peer.any, &peer.length) == 0 &&
         fromSystem(peer.any).host == localAddress(socket).host;
}

bool mayBeSameUser(const Descriptor& socket) {
  if (!localAddress(socket).isUnix()) return true;
  ucred peer{};
  socklen_t length = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == ::geteuid();
}

void sendDescriptor(const Descriptor& socket, const Descriptor& passed) {
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int fd = passed.get();
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  if (::sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL) != 1) throw systemError("passing a descriptor");
}

Descriptor receiveDescriptor(const Descriptor& socket, std::chrono::milliseconds patience) {
  pollfd readable{socket.get(), POLLIN, 0};
  if (::poll(&readable, 1, static_cast<int>(patience.count())) <= 0) return {};
  Envelope envelope;
  if (::recvmsg(socket.get(), &envelope.message, MSG_CMSG_CLOEXEC) != 1) {
    throw Error(hetcclRemoteError, "its socket closed before the descriptor came");
  }
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  if (!header || header->cmsg_type != SCM_RIGHTS) {
    throw Error(hetcclSystemError, "the descriptor was lost; this process may have too many open files");
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return Descriptor(fd);
}

}  // namespace hetccl::control
