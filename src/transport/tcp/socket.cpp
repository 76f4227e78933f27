#include "transport/tcp/socket.hpp"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "control/socket.hpp"

namespace hetccl::net {
namespace {

/// All zero where the kernel knows no such field.
tcp_info tcpInfo(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

}  // namespace

TcpSocket::TcpSocket(Descriptor connection)
    : descriptor_(std::move(connection)), loopback_(control::isLoopback(descriptor_)) {
  // Both are improvements that some kernels refuse.
  if (loopback_) {
    // Nothing can congest here, and BBR would only hold packets back. Reno is always built in.
    constexpr std::string_view plainest = "reno";
    ::setsockopt(fd(), IPPROTO_TCP, TCP_CONGESTION, plainest.data(), plainest.size());
  } else {
    // A call's last packet has no successor to reveal its loss, so that costs a timeout: by default 200 ms.
    constexpr int shortestTimeout = 45;  // TCP_RTO_MIN_US, from Linux 6.15.
    const int microseconds = 10'000;
    ::setsockopt(fd(), IPPROTO_TCP, shortestTimeout, &microseconds, sizeof microseconds);
  }
}

void TcpSocket::pace(double rate) {
  const uint64_t pace = rate < 1e15 ? static_cast<uint64_t>(std::max(rate, 1e4)) : UINT64_MAX;
  // Where a sandbox lacks the option, the window still holds.
  if (std::exchange(pace_, pace) != pace) ::setsockopt(fd(), SOL_SOCKET, SO_MAX_PACING_RATE, &pace, sizeof pace);
}

uint64_t TcpSocket::retransmissions() const { return tcpInfo(fd()).tcpi_total_retrans; }
uint64_t TcpSocket::arrivalsOutOfOrder() const { return tcpInfo(fd()).tcpi_rcv_ooopack; }

uint64_t TcpSocket::unacknowledged() const {
  pollfd failed{fd(), 0, 0};
  int bytes = 0;
  return ::poll(&failed, 1, 0) > 0 || ::ioctl(fd(), SIOCOUTQ, &bytes) != 0 ? 0 : bytes;
}

bool TcpSocket::drained() const {
  std::array<std::byte, 16384> discarded;
  ssize_t count = 0;
  do {
    count = ::recv(fd(), discarded.data(), discarded.size(), MSG_DONTWAIT);
  } while (count > 0);
  return count == 0 || unacknowledged() == 0;
}

}  // namespace hetccl::net
