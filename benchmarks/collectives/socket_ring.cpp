#include "socket_ring.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace hetccl::contest {
namespace {

int must(int result) {
  if (result < 0) throw systemError("connecting the ceiling's sockets");
  return result;
}

Descriptor newSocket() {
  Descriptor made(must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const int on = 1;
  must(setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));  // Accepted sockets inherit both.
  useReno(made.get());
  return made;
}

size_t bytesMoved(ssize_t result) {
  if (result == 0) throw Error(hetcclRemoteError, "a rank has closed the ceiling's socket");
  if (result < 0 && errno != EAGAIN && errno != EINTR) throw systemError("using the ceiling's sockets");
  return std::max<ssize_t>(result, 0);
}

void transfer(const Descriptor& target, size_t outgoing, const Descriptor& source, size_t incoming,
              const SocketRing::Memory& memory) {
  const auto length = [&](size_t done, size_t all) {
    return std::min({all - done, memory.bytes - done % memory.bytes, memory.piece});
  };
  size_t sent = 0;
  size_t received = 0;
  for (unsigned idle = 0; sent < outgoing || received < incoming;) {
    const size_t before = sent + received;
    if (sent < outgoing) {
      const std::byte* from = memory.input + sent % memory.bytes;
      sent += bytesMoved(send(target.get(), from, length(sent, outgoing), MSG_DONTWAIT | MSG_NOSIGNAL));
    }
    if (received < incoming) {
      std::byte* to = memory.output + received % memory.bytes;
      received += bytesMoved(recv(source.get(), to, length(received, incoming), MSG_DONTWAIT));
    }
    if (sent + received == before && ++idle % 8 == 0) sched_yield();  // Ranks may share a core.
  }
}

}  // namespace

void useReno(int socket) {
  constexpr std::string_view reno = "reno";
  setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, reno.data(), reno.size());
}

SocketRing::SocketRing(const Communicator& referee) : rank_(referee.rank()) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const Descriptor listener = newSocket();
  must(bind(listener.get(), generic, length));
  must(listen(listener.get(), 1));
  must(getsockname(listener.get(), generic, &length));
  const int port = address.sin_port;
  std::vector<int> ports(referee.size());
  referee.allGather(&port, ports.data(), 1);
  address.sin_port = ports[(rank_ + 1) % ports.size()];

  // Two ranks share one connection, so that data carries the acknowledgements.
  const bool pair = ports.size() == 2;
  if (!pair || rank_ == 0) {
    next_ = newSocket();
    must(connect(next_.get(), generic, length));
  }
  previous_ = Descriptor(must(pair && rank_ == 0 ? dup(next_.get()) : accept(listener.get(), nullptr, nullptr)));
  if (!next_) next_ = Descriptor(must(dup(previous_.get())));
}

void SocketRing::shift(const Memory& memory, size_t outgoing, size_t incoming) const {
  transfer(next_, outgoing, previous_, incoming, memory);
}

void SocketRing::pingPong(const Memory& memory, size_t bytes) const {
  const bool starts = rank_ % 2 == 0;
  const Descriptor& partner = starts ? next_ : previous_;
  for (const bool sends : {starts, !starts}) transfer(partner, sends ? bytes : 0, partner, sends ? 0 : bytes, memory);
}

}  // namespace hetccl::contest
