#pragma once

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "control/overlay.hpp"

namespace hetccl::control {

/// Connections between any two ranks, made when they are needed: for the transports, for passing a descriptor, and
/// for inviting ranks to a new communicator.
class DirectLines final : public Party {
public:
  DirectLines(Station& station, const Overlay& overlay) : station_(station), overlay_(overlay) {}

  /// Whether to accept a client.
  bool admits(const Greeting& greeting);
  /// Returns when to call it again.
  Clock::time_point advance();

  /// Where a rank listens for Purpose::share.
  Address shareAddress(Rank rank) const;

  void connect(Rank peer, uint32_t tag, const std::string& fromIp, const std::string& toIp);
  /// Empty until it is authenticated.
  Descriptor take(Purpose purpose, Rank peer, uint32_t tag);

  /// On the caller's thread.
  Descriptor share(std::unique_lock<std::mutex>& lock, std::span<const Rank> ranks, Descriptor fromFirst);

  /// On the caller's thread: the port of the meeting point that `inviter` starts. Our failure does not end the wait.
  uint16_t awaitInvitation(std::unique_lock<std::mutex>& lock, Rank inviter, uint64_t tag, Seconds timeout);

private:
  void opened(Connection& connection) override;
  void received(Connection& connection, Message kind, std::string_view payload) override;
  void lost(Connection& connection, const Loss& loss) override;

  Descriptor awaitShareSocket(std::unique_lock<std::mutex>& lock, Rank peer, bool dialled);

  /// A connection that could not be made, which is no error if its rank turns out to have left.
  struct Doubt {
    Rank peer;
    Clock::time_point deadline;
    Error error;
  };

  Station& station_;
  const Overlay& overlay_;
  /// When both ends dial, the lower rank decides: it takes only the first connection for a tag, its own or the peer's.
  std::set<std::pair<Rank, uint64_t>> claimed_;
  std::map<std::pair<Rank, uint64_t>, Connection*> dialling_;  ///< Ours for those, until they open or end.
  std::deque<Doubt> doubts_;
  std::multimap<std::tuple<Purpose, Rank, uint64_t>, Descriptor> ready_;
  std::map<uint64_t, uint16_t> invitations_;  ///< By tag.
  std::map<uint64_t, Loss> lostInviters_;     ///< By tag.
};

}  // namespace hetccl::control
