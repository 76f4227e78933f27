#pragma once

#include <map>
#include <optional>
#include <thread>

#include "control/arrival.hpp"
#include "control/control.hpp"
#include "control/direct.hpp"
#include "control/exit_hook.hpp"
#include "control/inquiries.hpp"
#include "control/overlay.hpp"

namespace hetccl {

/// One rank's control plane: its parts, the thread that drives them, and how it starts and ends.
class Control::State {
public:
  /// Where a rank may be reached.
  struct Reach {
    std::vector<std::string> ips;  ///< Empty: wherever the meeting point says.
    bool confined = false;         ///< It listens only on the first, which is loopback.

    std::string listeningHost() const { return confined ? ips.front() : ""; }
  };

  State(Rank rank, int size, std::string place, const Settings& settings, Failure& failure);
  ~State();

  /// Returns when all ranks have met. If `findReach` throws or there is no port, it still goes to tell the others.
  void join(const control::Ticket& ticket, PortRange ports, const std::function<Reach()>& findReach);
  [[noreturn]] void decline(const control::Ticket& ticket, const Error& cause);
  /// The way to the meeting point of a communicator of these ranks. The first of them starts it.
  control::Ticket ticketFor(std::span<const Rank> members, const Settings& settings);
  Reach reach();
  void fail(const Error& error);

  /// Runs `work` with the lock. What it throws fails the communicator, since the other ranks would wait for this one.
  auto together(auto&& work) {
    try {
      std::unique_lock lock(station.mutex);
      return work(lock);
    } catch (const std::exception& error) {
      fail(Error(currentError().code(), "{}: {}", name(), error.what()));
      throw Error(station.failure.error());
    }
  }

  const pid_t process = ::getpid();
  const std::string place;
  control::Station station;
  control::Overlay overlay{station};
  control::DirectLines lines{station, overlay};
  control::Inquiries inquiries{station};

private:
  std::string name() const { return control::Contact{.rank = station.rank, .place = place}.name(); }
  void run();
  Clock::time_point advance();
  control::Application blankApplication() const;
  void linkUp(std::unique_lock<std::mutex>& lock, Descriptor listener, std::string_view secret);
  control::Party* route(const control::Greeting& greeting);
  void leave();
  void end();

  std::optional<control::Arrival> arrival_;
  std::map<std::string, uint64_t> children_;  ///< How many communicators were made, by a digest of their members.
  bool ended_ = false;
  std::optional<control::ExitHook> exitHook_;
  std::thread thread_;
};

}  // namespace hetccl
