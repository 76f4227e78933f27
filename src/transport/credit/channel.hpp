#pragma once

#include <optional>
#include <string>

#include "base/counter.hpp"
#include "control/control.hpp"
#include "transport/credit/inbox.hpp"
#include "transport/credit/outbox.hpp"
#include "transport/credit/pacer.hpp"
#include "transport/credit/poll_set.hpp"

namespace hetccl::net {

class Channel;

/// What the channels of one network share.
struct Context {
  Control& control;
  const Topology& topology;
  const Settings& settings;
  size_t allowance;              ///< How far a sender may run ahead of its credit.
  std::vector<Channel*> active;  ///< Those with work to do, in the order in which they got it.
  Pacer pacer;
  Counter creditWaitNanoseconds;
  Counter tcpBytes;
  Counter verbsBytes;
};

/// What a link is on every transport: credit and matching in both directions, and noticing that the peer is gone.
class Channel : public Link {
public:
  Channel(Context& context, Rank peer, Traffic traffic);

  uint64_t send(const Piece& piece) override;
  uint64_t receive(const Piece& piece) override;

  // A round of progress: catch up the inbox, pace, push, poll what is watched, pull, settle.

  /// Each says whether anything moved.
  virtual bool push() = 0;
  virtual bool pull() = 0;
  virtual void watch(PollSet& set, bool sleeping) = 0;
  /// Publishes completions, and says whether there were any or anything `moved`. Throws if pieces wait for a peer that
  /// is gone.
  bool settle(bool moved);
  bool busy() const { return !inbox_.pieces().empty() || !outbox_.pieces().empty() || hasUnfinishedBusiness(); }
  /// Whether it leaves the active channels.
  bool retire();

  /// At the end: whether all that was sent is safe with the peer, or never will be. Never blocks.
  virtual bool drained() = 0;
  /// Stops the hardware from touching posted pieces.
  virtual void stop() {}
  /// Packets that were sent twice. From any thread.
  virtual uint64_t retransmissions() const { return 0; }
  /// Bytes of complete sends that would be lost if the process ended now. From any thread.
  virtual uint64_t unacknowledged() const { return 0; }
  /// Grows when packets toward us are lost.
  virtual uint64_t losses() const { return 0; }

  Inbox& inbox() { return inbox_; }

protected:
  /// The control plane has no descriptor that tells of a new connection. A Backoff looks sooner at first, and looking
  /// often for long would starve the control threads of a crowded machine.
  static constexpr auto connectionPoll = std::chrono::milliseconds(5);

  /// Whether it must stay active even without pieces.
  virtual bool hasUnfinishedBusiness() const { return false; }

  /// Fills in, or takes in, the fields that every frame has.
  void stamp(Frame& frame);
  void hear(const Frame& frame);
  /// The frame without data that the peer is waiting for, if there is one.
  std::optional<Frame> dueSignal(bool blocked);

  /// The `index`th connection of this link.
  void dial(size_t index, const std::string& fromAddress = {}, const std::string& toAddress = {});
  Descriptor answer(size_t index);
  /// Nothing new will come from the peer. That is an error once what it left behind proves too little.
  void notePeerGone(std::string cause);
  bool peerGone() const { return !goneCause_.empty(); }

  Context& context_;
  const Ends ends_;
  Inbox inbox_;
  Outbox outbox_;

private:
  void activate();
  void timeCreditWait();
  void checkPeer(bool moved);
  uint32_t tag(size_t index) const { return static_cast<uint32_t>(index << 1) | static_cast<uint32_t>(traffic_); }

  Traffic traffic_;
  bool active_ = false;
  Flow flow_;
  double toldRate_ = unlimited;
  std::optional<Clock::time_point> blockedSince_;
  std::optional<Clock::time_point> stuckSince_;
  std::string goneCause_;
};

}  // namespace hetccl::net
