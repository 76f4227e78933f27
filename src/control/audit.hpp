#pragma once

#include <map>

#include "control/station.hpp"

namespace hetccl::control {

/// Has the witness compare this rank's calls with its neighbours', now and then.
class Audit {
public:
  explicit Audit(Station& station) : station_(station) {}

  Clock::time_point due() const { return due_; }

  /// Returns what to tell the neighbours: nothing, unless there were calls since the last time.
  std::optional<std::string> hold() {
    due_ = after(interval);
    if (!station_.witness) return {};
    for (const auto& [peer, calls] : heard_) compare(peer, calls);  // This rank may have been behind.
    std::string calls = station_.witness->calls();
    return calls != told_ ? std::optional(told_ = std::move(calls)) : std::nullopt;
  }

  void hear(Rank peer, std::string_view calls) {
    if (station_.witness) compare(peer, calls);
    heard_[peer] = calls;
  }

private:
  static constexpr Seconds interval{0.5};

  void compare(Rank peer, std::string_view calls) {
    if (const std::optional<Error> error = station_.witness->compare(station_.nameOf(peer), calls))
      station_.fail(*error);
  }

  Station& station_;
  Clock::time_point due_;
  std::string told_;
  std::map<Rank, std::string> heard_;
};

}  // namespace hetccl::control
