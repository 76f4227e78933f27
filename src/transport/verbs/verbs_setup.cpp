#include <sys/socket.h>

#include <cstring>

#include "transport/verbs/verbs_channel.hpp"

namespace hetccl::net {

VerbsChannel::VerbsChannel(Context& context, Fabric& fabric, Rank peer, Traffic traffic)
    : Channel(context, peer, traffic), fabric_(fabric), routes_(fabric.routesTo(peer)) {}

VerbsChannel::~VerbsChannel() {
  if (stage_ != Stage::open) return;
  const Offset received = inbox_.pieces().completedEnd();
  tell(std::as_bytes(std::span(&received, 1)));
}

void VerbsChannel::makeLanes() {
  const std::vector<Port>& ports = fabric_.regions().ports();
  // The buffers of both directions together are about as large as the allowance, and so shrink as peers multiply.
  const size_t payloadBytes = std::max<size_t>(256, roundDown(context_.allowance / (2 * QueuePair::depth), cacheLine));
  Listener& listener = *this;
  lanes_.emplace_back(listener, ports[routes_[0].ours], routes_[0].ours, sizeof(Frame) + payloadBytes);
  const int pairs = context_.settings.ibQueuePairs;
  for (int pair = 0; pair < pairs; ++pair) {
    for (const Fabric::Route& route : routes_) {
      lanes_.emplace_back(listener, ports[route.ours], route.ours, 0);
      striper_.add(route.share / pairs);
    }
  }
}

/// Each end sends its addresses, and one byte more once it can receive. Says whether a step was taken.
bool VerbsChannel::connect() {
  switch (stage_) {
    case Stage::unused:
      dial(0);
      makeLanes();
      stage_ = Stage::dialing;
      return true;
    case Stage::dialing: {
      Descriptor connection = answer(0);
      if (!connection) return false;
      socket_ = TcpSocket(std::move(connection));
      std::vector<QueuePairAddress> addresses;
      for (VerbsLane& lane : lanes_) addresses.push_back(lane.pair().address());
      tell(std::as_bytes(std::span(addresses)));
      stage_ = Stage::introducing;
      return true;
    }
    case Stage::introducing: {
      if (!listen(lanes_.size() * sizeof(QueuePairAddress))) return false;
      std::vector<QueuePairAddress> addresses(lanes_.size());
      std::memcpy(addresses.data(), heard_.data(), heard_.size());
      for (size_t i = 0; i < lanes_.size(); ++i) lanes_[i].pair().connect(addresses[i]);
      heard_.clear();
      tell(std::array{std::byte{1}});
      stage_ = Stage::confirming;
      return true;
    }
    case Stage::confirming:
      if (!listen(1)) return false;
      heard_.clear();
      stage_ = Stage::open;
      return true;
    case Stage::open: break;
  }
  return false;
}

/// All that is ever said fits in the buffer of a new socket. If the peer is gone, listening finds out.
void VerbsChannel::tell(std::span<const std::byte> bytes) {
  ::send(socket_.fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/// Whether heard_ has grown to this size.
bool VerbsChannel::listen(size_t bytes) {
  const size_t before = heard_.size();
  heard_.resize(bytes);
  const ssize_t count = ::recv(socket_.fd(), heard_.data() + before, bytes - before, MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
    socketEnded_ = true;
    notePeerGone("it closed the connection");
  }
  heard_.resize(before + std::max<ssize_t>(count, 0));
  return heard_.size() == bytes;
}

/// A peer's last words are how much it has received.
void VerbsChannel::checkSocket() {
  if (socketEnded_ || !listen(sizeof(Offset))) return;
  Offset received = 0;
  std::memcpy(&received, heard_.data(), sizeof received);
  for (VerbsLane& lane : lanes_) lane.confirmUpTo(received);
  socketEnded_ = true;
  notePeerGone("it closed the connection");
}

bool VerbsChannel::drained() {
  if (stage_ != Stage::open) return true;
  try {
    checkSocket();
    for (VerbsLane& lane : lanes_) lane.poll();
  } catch (const Error&) {
    return true;  // What the peer still sends is of no use to anybody.
  }
  return socketEnded_ || std::ranges::all_of(lanes_, &VerbsLane::quiet);
}

}  // namespace hetccl::net
