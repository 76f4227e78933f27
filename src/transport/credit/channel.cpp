#include "transport/credit/channel.hpp"

namespace hetccl::net {
namespace {

/// Time for the peer's last bytes to arrive on its other connections, and for the real cause, if it failed, to arrive
/// through the control plane.
constexpr auto lastWords = std::chrono::seconds(1);

}  // namespace

Channel::Channel(Context& context, Rank peer, Traffic traffic)
    : context_(context),
      ends_{context.topology, context.control.rank(), peer},
      inbox_(ends_, context.allowance),
      outbox_(context.allowance),
      traffic_(traffic),
      flow_{inbox_, [this] { return losses(); }} {
  inbox_.holdStrictPieces(context.settings.pacing);
}

uint64_t Channel::send(const Piece& piece) {
  activate();
  return outbox_.post(piece);
}

uint64_t Channel::receive(const Piece& piece) {
  activate();
  if (piece.strict && inbox_.holdsStrictPieces()) context_.pacer.join(flow_);
  return inbox_.post(piece);
}

void Channel::activate() {
  if (!std::exchange(active_, true)) context_.active.push_back(this);
}

bool Channel::retire() {
  active_ = busy();
  return !active_;
}

bool Channel::settle(bool moved) {
  const bool completed = sent_ != outbox_.pieces().completed() || received_ != inbox_.pieces().completed();
  sent_ = outbox_.pieces().completed();
  received_ = inbox_.pieces().completed();
  timeCreditWait();
  if (peerGone()) checkPeer(moved || completed);
  return moved || completed;
}

void Channel::timeCreditWait() {
  const bool blocked = outbox_.hasMore() && !outbox_.peek();
  if (blocked == blockedSince_.has_value()) return;
  if (blocked) {
    blockedSince_ = Clock::now();
  } else {
    context_.creditWaitNanoseconds.add(std::chrono::nanoseconds(Clock::now() - *blockedSince_).count());
    blockedSince_.reset();
  }
}

void Channel::checkPeer(bool moved) {
  const PieceQueue& waiting = inbox_.pieces().empty() ? outbox_.pieces() : inbox_.pieces();
  if (moved || waiting.empty()) return stuckSince_.reset();
  if (!stuckSince_) stuckSince_ = Clock::now();
  if (Clock::now() - *stuckSince_ < lastWords) return;
  throw Error(hetcclRemoteError, "{}: lost {}: {}", waiting[waiting.completed() + 1].signature.name(),
              context_.topology.describe(ends_.peer), goneCause_);
}

void Channel::notePeerGone(std::string cause) {
  if (!peerGone()) goneCause_ = std::move(cause);
}

void Channel::stamp(Frame& frame) {
  inbox_.stamp(frame);
  outbox_.stamp(frame);
  frame.rate = toldRate_ = flow_.rate;
}

void Channel::hear(const Frame& frame) {
  outbox_.addCredit(frame.credit);
  inbox_.hear(frame);
}

std::optional<Frame> Channel::dueSignal(bool blocked) {
  if (outbox_.mustAnnounce(blocked)) return outbox_.announce();
  if (inbox_.owesCredit() || (toldRate_ != flow_.rate && inbox_.inFlight() > 0)) return Frame{};
  return std::nullopt;
}

void Channel::dial(size_t index, const std::string& fromAddress, const std::string& toAddress) {
  context_.control.connect(ends_.peer, tag(index), fromAddress, toAddress);
}

Descriptor Channel::answer(size_t index) {
  Descriptor connection = context_.control.takeConnection(ends_.peer, tag(index));
  if (!connection && context_.control.hasLeft(ends_.peer)) notePeerGone("it has destroyed its communicator");
  return connection;
}

}  // namespace hetccl::net
