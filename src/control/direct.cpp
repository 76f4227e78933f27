#include "control/direct.hpp"

#include "control/secret.hpp"

namespace hetccl::control {

Address DirectLines::shareAddress(Rank rank) const { return {"@hetccl-" + toHex(sign(station_.key, "share", rank))}; }

bool DirectLines::admits(const Greeting& greeting) {
  if (greeting.purpose != Purpose::transport)
    return greeting.purpose > Purpose::link && greeting.purpose <= Purpose::watch;
  return claimed_.emplace(greeting.from, greeting.tag).second || greeting.from <= station_.rank;
}

Clock::time_point DirectLines::advance() {
  std::erase_if(doubts_, [&](const Doubt& doubt) { return overlay_.hasLeft(doubt.peer); });
  if (doubts_.empty()) return never;
  if (Clock::now() < doubts_.front().deadline) return doubts_.front().deadline;
  station_.fail(doubts_.front().error);
  doubts_.clear();
  return never;
}

void DirectLines::connect(Rank peer, uint32_t tag, const std::string& fromIp, const std::string& toIp) {
  if (overlay_.hasLeft(peer) || !claimed_.emplace(peer, tag).second) return;
  const Contact& contact = station_.contacts.at(peer);
  Connection::Destination to{contact.address};
  if (!contact.confined && !toIp.empty()) to.address.host = toIp;
  if (toIp.empty() || to.address.host == toIp) to.fromIp = fromIp;
  dialling_[{peer, tag}] =
      &station_.board.dial(to, station_.key, {Purpose::transport, station_.rank, peer, tag}, *this);
}

Descriptor DirectLines::take(Purpose purpose, Rank peer, uint32_t tag) {
  const std::tuple key{purpose, peer, uint64_t{tag}};
  const auto oldest = ready_.lower_bound(key);
  return oldest == ready_.end() || oldest->first != key ? Descriptor() : std::move(ready_.extract(oldest).mapped());
}

/// The others dial the first, so a descriptor is only sent to a rank that is waiting for it.
Descriptor DirectLines::share(std::unique_lock<std::mutex>& lock, std::span<const Rank> ranks, Descriptor fromFirst) {
  const Rank first = ranks.front();
  if (station_.rank == first) {
    for (const Rank peer : ranks.subspan(1)) sendDescriptor(awaitShareSocket(lock, peer, false), fromFirst);
    return fromFirst;
  }
  station_.board.dial({shareAddress(first)}, station_.key, {Purpose::share, station_.rank, first}, *this);
  const Descriptor socket = awaitShareSocket(lock, first, true);
  const auto deadline = after(station_.timeout + Seconds(1));  // The first knows better who is late.
  while (Clock::now() < deadline) {
    lock.unlock();
    Descriptor received = receiveDescriptor(socket, std::chrono::milliseconds(100));
    lock.lock();
    if (received) return received;
    station_.failure.throwIfHappened();
  }
  station_.timedOut(first);
}

Descriptor DirectLines::awaitShareSocket(std::unique_lock<std::mutex>& lock, Rank peer, bool dialled) {
  Descriptor socket;
  // The rank that we dial may leave as soon as it has sent, so there only the dialling tells.
  const auto settled = [&] { return (socket = take(Purpose::share, peer, 0)) || (!dialled && overlay_.hasLeft(peer)); };
  if (!station_.await(lock, after(station_.timeout), settled)) station_.timedOut(peer);
  if (!socket) throw Error(hetcclRemoteError, "{} has left", station_.nameOf(peer));
  return socket;
}

uint16_t DirectLines::awaitInvitation(std::unique_lock<std::mutex>& lock, Rank inviter, uint64_t tag, Seconds timeout) {
  if (!invitations_.contains(tag)) {
    Connection& watch = station_.dial(Purpose::watch, inviter, tag, *this);
    station_.changed.wait_until(lock, after(timeout),
                                [&] { return invitations_.contains(tag) || lostInviters_.contains(tag); });
    if (!lostInviters_.contains(tag)) watch.drop();
  }
  const auto loss = lostInviters_.extract(tag);
  if (const auto invitation = invitations_.extract(tag)) return invitation.mapped();
  const std::string name = station_.nameOf(inviter);
  if (loss) throw Error(hetcclRemoteError, "{} of the parent communicator is gone: {}", name, loss.mapped().text);
  throw Error(hetcclRemoteError, "{} of the parent communicator did not come within {} s (HETCCL_TIMEOUT)", name,
              timeout.count());
}

void DirectLines::opened(Connection& connection) {
  const Greeting& greeting = connection.greeting();
  if (greeting.purpose != Purpose::transport && greeting.purpose != Purpose::share) return;
  if (greeting.purpose == Purpose::transport) {
    // If the peer's has won, ours would be turned away, and would try again.
    const auto ours = dialling_.extract({connection.peer(), greeting.tag});
    if (ours && ours.mapped() != &connection) ours.mapped()->drop();
  }
  ready_.emplace(std::tuple{greeting.purpose, connection.peer(), greeting.tag}, connection.release());
}

void DirectLines::received(Connection& connection, Message kind, std::string_view payload) {
  if (kind == Message::invitation) invitations_[connection.greeting().tag] = wire::decode<uint16_t>(payload);
}

void DirectLines::lost(Connection& connection, const Loss& loss) {
  if (!connection.dialled()) return;
  if (connection.greeting().purpose == Purpose::watch) {
    lostInviters_.emplace(connection.greeting().tag, loss);
    return;
  }
  const Rank peer = connection.peer();
  const Error error(hetcclRemoteError, "{} cannot connect to {} at {}: {}", station_.nameOf(station_.rank),
                    station_.nameOf(peer), connection.destination().text(), loss.text);
  if (connection.greeting().purpose == Purpose::share) return station_.fail(error);
  dialling_.erase({peer, connection.greeting().tag});
  const bool overruled = loss.kind == Loss::Kind::closed && peer < station_.rank;
  if (!overruled) doubts_.push_back({peer, after(Seconds(3)), error});
}

}  // namespace hetccl::control
