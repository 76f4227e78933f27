#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "control/connection.hpp"

namespace hetccl::control {

/// An event loop over listeners and connections. It gives up on a connection that stays silent for the heartbeat
/// limit, and keeps strangers from crowding out the job. One lock, its owner's, guards it and all of its parties.
class Switchboard {
public:
  explicit Switchboard(Seconds heartbeatLimit);

  void listen(Descriptor listener, std::string key, Router router);
  /// Also drops the clients that have not yet proved themselves.
  void stopListening();
  /// Even a failure that is known at once is reported by `serve`.
  Connection& dial(const Connection::Destination& to, std::string key, const Greeting& greeting, Party& party);
  bool idle() const { return listeners_.empty() && connections_.empty(); }

  /// Sleeps with `lock` released until something happens, or at most until `limit`, and then deals with it.
  void serve(std::unique_lock<std::mutex>& lock, Clock::time_point limit);
  /// Ends that sleep.
  void wake();

private:
  friend class Connection;

  struct Listener {
    Descriptor socket;
    std::string key;
    Router router;
  };

  void watch(const Descriptor& socket, uint64_t id);
  void watchRoom(const Descriptor& socket, uint64_t id, bool wanted);
  void unwatch(const Descriptor& socket);
  void retire(uint64_t id);
  /// Calls Connection::redialIfDue then.
  void remind(uint64_t id, Clock::time_point when);

  void handle(uint64_t id, uint32_t events);
  void accept(const Listener& listener);
  Connection* findStranger(uint64_t id);
  bool dropOldestStranger(Clock::duration minimumAge);
  void redialWhereDue();
  void tick();
  void buryRetired();

  static constexpr uint64_t wakeId = 0;

  Seconds heartbeatLimit_;
  Descriptor poller_;
  Descriptor waker_;
  uint64_t lastId_ = wakeId;
  std::map<uint64_t, Listener> listeners_;
  std::map<uint64_t, Connection> connections_;
  std::deque<std::pair<uint64_t, Clock::time_point>> strangers_;  ///< Oldest first. Some may be strangers no more.
  std::multimap<Clock::time_point, uint64_t> reminders_;
  std::vector<uint64_t> retired_;
  Clock::time_point nextTick_;
};

}  // namespace hetccl::control
