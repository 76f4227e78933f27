#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/failure.hpp"
#include "control/switchboard.hpp"
#include "control/witness.hpp"

namespace hetccl::control {

/// What the parts of one rank's control plane share. The mutex guards it and all of those parts.
struct Station {
  Station(Rank rank, int size, const Settings& settings, Failure& failure)
      : rank(rank), size(size), timeout(settings.timeout), failure(failure), board(settings.heartbeatLimit) {}

  bool isRank(Rank other) const { return other >= 0 && other < size; }
  std::string nameOf(Rank other) const;
  Connection& dial(Purpose purpose, Rank peer, uint64_t tag, Party& party);

  /// Keeps and logs the first error. The control thread passes it on.
  void fail(const Error& error);

  /// Sleeps until `done`, and says whether that came in time. Throws if the communicator fails first.
  bool await(std::unique_lock<std::mutex>& lock, Clock::time_point deadline, const std::function<bool()>& done);
  /// Fails the communicator because `peer` kept us waiting for the timeout, and throws.
  [[noreturn]] void timedOut(Rank peer);

  const Rank rank;
  const int size;
  const Seconds timeout;
  Failure& failure;

  std::mutex mutex;
  std::condition_variable changed;
  Switchboard board;
  std::string key;                   ///< Empty until the meeting point has welcomed us.
  std::map<Rank, Contact> contacts;  ///< The neighbours' from then on, and all once the ranks have met.
  bool met = false;
  std::shared_ptr<Witness> witness;
};

}  // namespace hetccl::control
