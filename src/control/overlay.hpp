#pragma once

#include <atomic>
#include <vector>

#include "control/audit.hpp"
#include "control/tree_gather.hpp"

namespace hetccl::control {

/// A rank's links to its neighbours, over which errors and departures flood. The tree makes every way short. The ring
/// heals, since each rank keeps a link to the next one that is still there, so those that stay are never cut in two.
class Overlay final : public Party {
public:
  explicit Overlay(Station& station);

  /// Dials the neighbours that do not dial us.
  void start();
  /// Whether those have all answered.
  bool linked() const;
  /// Passes on what is new, and heals the ring. Returns when to call it again.
  Clock::time_point advance();

  /// Part of advancing: passes on the communicator's error, once.
  void tellError();

  TreeGather& gather() { return gather_; }

  /// Needs no lock.
  bool hasLeft(Rank rank) const { return left_[rank].load(std::memory_order_acquire); }

  void sayGoodbye();
  /// Each neighbour closes its link once it has read the goodbye.
  bool goodbyeHeard() const { return links_.empty(); }

private:
  void opened(Connection& link) override;
  void received(Connection& link, Message kind, std::string_view payload) override;
  void lost(Connection& link, const Loss& loss) override;

  Connection* linkTo(Rank peer) const;
  void dial(Rank peer);
  void tellAll(Message kind, std::string_view payload);
  void tellDepartures();
  void tellCalls();
  void noteDeparture(Rank rank);
  void healRing();

  Station& station_;
  std::vector<Connection*> links_;
  TreeGather gather_;
  Audit audit_{station_};
  std::vector<std::atomic<bool>> left_;  ///< By rank. Publishes the error, if one came before the departure.
  std::vector<Rank> departed_;           ///< Those, in the order in which we heard of them.
  size_t told_ = 0;                      ///< How many of them the neighbours have from us.
  Clock::time_point nextNews_;
  Rank successor_;
  bool errorTold_ = false;
  bool leaving_ = false;
};

}  // namespace hetccl::control
