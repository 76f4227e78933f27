#include "control/overlay.hpp"

#include <algorithm>

#include "base/wire.hpp"

namespace hetccl::control {

/// When many ranks leave at once, the news travels in batches.
constexpr Seconds newsInterval{0.01};

Overlay::Overlay(Station& station)
    : station_(station),
      gather_(station, [this](Rank peer) { return linkTo(peer); }),
      left_(station.size),
      successor_((station.rank + 1) % station.size) {}

void Overlay::start() {
  const Rank self = station_.rank;
  if (self > 0) dial(treeParent(self));
  const bool dialsUs = successor_ > 0 && treeParent(successor_) == self;
  if (successor_ != self && !dialsUs && !linkTo(successor_)) dial(successor_);
}

bool Overlay::linked() const {
  return std::all_of(links_.begin(), links_.end(), [](const Connection* link) { return link->isOpen(); });
}

Connection* Overlay::linkTo(Rank peer) const {
  const auto found =
      std::find_if(links_.begin(), links_.end(), [&](const Connection* link) { return link->peer() == peer; });
  return found == links_.end() ? nullptr : *found;
}

void Overlay::dial(Rank peer) { links_.push_back(&station_.dial(Purpose::link, peer, 0, *this)); }

void Overlay::tellAll(Message kind, std::string_view payload) {
  for (Connection* link : links_) {
    if (link->isOpen()) link->send(kind, payload);
  }
}

Clock::time_point Overlay::advance() {
  if (leaving_) return never;
  gather_.advance();
  if (Clock::now() >= audit_.due()) tellCalls();
  tellError();
  if (station_.met) healRing();
  if (told_ < departed_.size() && Clock::now() >= nextNews_) tellDepartures();
  return std::min(audit_.due(), told_ < departed_.size() ? nextNews_ : never);
}

void Overlay::tellCalls() {
  if (const std::optional<std::string> calls = audit_.hold()) tellAll(Message::calls, *calls);
}

void Overlay::tellError() {
  if (!station_.failure.happened() || std::exchange(errorTold_, true)) return;
  tellAll(Message::error, encodeError(station_.failure.error()));
}

void Overlay::tellDepartures() {
  tellAll(Message::departed, wire::encode(std::span(departed_).subspan(told_)));
  told_ = departed_.size();
  nextNews_ = after(newsInterval);
}

void Overlay::healRing() {
  while (hasLeft(successor_)) successor_ = (successor_ + 1) % station_.size;
  if (successor_ != station_.rank && !linkTo(successor_)) dial(successor_);
}

void Overlay::sayGoodbye() {
  leaving_ = true;
  tellCalls();
  tellError();
  tellDepartures();
  tellAll(Message::goodbye, {});
  std::erase_if(links_, [](Connection* link) {
    if (!link->isOpen()) link->drop();
    return !link->isOpen();
  });
}

void Overlay::opened(Connection& link) {
  if (!link.dialled()) links_.push_back(&link);
  if (station_.failure.happened()) link.send(Message::error, encodeError(station_.failure.error()));
  link.send(Message::departed, wire::encode(departed_));
}

void Overlay::received(Connection& link, Message kind, std::string_view payload) {
  if (kind == Message::goodbye) {
    noteDeparture(link.peer());
    std::erase(links_, &link);
    return link.drop();
  }
  if (kind == Message::calls) return audit_.hear(link.peer(), payload);
  if (leaving_) return;
  if (kind == Message::error) return station_.fail(decodeError(payload));
  if (kind != Message::departed) return gather_.received(link, kind, payload);
  for (const Rank rank : wire::decode<std::vector<Rank>>(payload)) noteDeparture(rank);
}

void Overlay::lost(Connection& link, const Loss& loss) {
  std::erase(links_, &link);
  // A rank that leaves while it dials us just hangs up, which may be after our end has opened.
  if (leaving_ || (!link.dialled() && !link.hasSpoken())) return;
  const Rank peer = link.peer();
  // While the ring heals, we may dial a rank whose goodbye has not reached us. Had it died, its neighbours would say
  // so.
  const bool leftUnheard = station_.met && !link.isOpen() && (loss.conclusive() || hasLeft(peer));
  if (link.isOpen() && loss.kind == Loss::Kind::closed) {
    station_.fail(Error(hetcclRemoteError, "{} died: its process was killed, crashed or exited abnormally",
                        station_.nameOf(peer)));
  } else if (!leftUnheard) {
    station_.fail(Error(hetcclRemoteError, "{} is lost to {}: {}", station_.nameOf(peer),
                        station_.nameOf(station_.rank), loss.text));
  }
  noteDeparture(peer);
}

void Overlay::noteDeparture(Rank rank) {
  if (!station_.isRank(rank) || rank == station_.rank || hasLeft(rank)) return;
  left_[rank].store(true, std::memory_order_release);
  departed_.push_back(rank);
}

}  // namespace hetccl::control
