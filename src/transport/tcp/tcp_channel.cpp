#include "transport/tcp/tcp_channel.hpp"

#include <system_error>

namespace hetccl::net {

TcpChannel::TcpChannel(Context& context, TcpShared& shared, Rank peer, Traffic traffic)
    : Channel(context, peer, traffic),
      shared_(shared),
      path_(chooseTcpPath(context.topology, context.settings, ends_.self, peer)) {}

void TcpChannel::addLanes(size_t bulkLanes, bool dialing) {
  const std::lock_guard lock(mutex_);
  while (lanes_.size() <= bulkLanes) {
    const size_t index = lanes_.size();
    const TcpPath::Route& route = path_.routes[index == 0 ? 0 : (index - 1) % path_.routes.size()];
    lanes_.emplace_back();
    ++connecting_;
    if (dialing) dial(index, route.from, route.to);
  }
  if (bulkLanes > 0) shared_.movers.hire(path_.movers);
}

bool TcpChannel::connect() {
  bool moved = false;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    if (lanes_[index].socket) continue;
    Descriptor connection = answer(index);
    if (!connection) continue;
    const std::lock_guard lock(mutex_);
    lanes_[index].socket = TcpSocket(std::move(connection));
    --connecting_;
    moved = true;
    if (index == 0 && lanes_[0].socket.isLoopback()) {
      crossesNetwork_ = false;
      inbox_.holdStrictPieces(false);
    }
  }
  return moved;
}

void TcpChannel::watch(PollSet& set, bool /*sleeping*/) {
  using namespace std::chrono_literals;
  if (connecting_ > 0) set.wakeWithin(connectionPoll);
  for (Lane& lane : lanes_) {
    const bool lentOut = lane.out.lent();
    if (lane.reading || lentOut || (lane.writing && lane.out.left() == 0)) set.wakeWithin(20us);
    const bool in = lane.socket && !lane.ended && !lane.reading;
    const bool out = lane.writing && !lentOut && lane.out.outcome() != Transfer::Outcome::ended;
    if (in || out) set.add(lane.socket.fd(), static_cast<short>((in ? POLLIN : 0) | (out ? POLLOUT : 0)), lane.ready);
  }
}

void TcpChannel::noteEnd(const Transfer& transfer) {
  if (peerGone()) return;
  notePeerGone(transfer.error() == 0 ? "it closed the connection" : std::generic_category().message(transfer.error()));
}

bool TcpChannel::hasUnfinishedBusiness() const { return std::ranges::any_of(lanes_, &Lane::reading); }

bool TcpChannel::drained() {
  size_t busy = 0;  // Every socket is emptied each time, or two ranks that close together could wait for each other.
  for (const Lane& lane : lanes_) busy += lane.socket && !lane.socket.drained() ? 1 : 0;
  return busy == 0;
}

uint64_t TcpChannel::sumOverSockets(uint64_t (TcpSocket::*count)() const) const {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (const Lane& lane : lanes_) total += lane.socket ? (lane.socket.*count)() : 0;
  return total;
}

}  // namespace hetccl::net
