#pragma once

#include <poll.h>

#include <vector>

#include "base/backoff.hpp"

namespace hetccl::net {

/// The descriptors that matter in one round of progress. It is rebuilt each round, so idle links cost nothing.
class PollSet {
public:
  void clear() {
    entries_.clear();
    results_.clear();
    limit_ = Clock::duration::max();
  }

  /// Events that occur are added to `ready`.
  void add(int fd, short events, short& ready) {
    entries_.push_back({fd, events, 0});
    results_.push_back(&ready);
  }

  /// For what has no descriptor to wait on.
  void wakeWithin(Clock::duration limit) { limit_ = std::min(limit_, limit); }

  /// Never blocks. A lone descriptor is reported as ready unasked, since trying it is as cheap as asking.
  void check() {
    if (entries_.size() == 1) {
      *results_[0] = static_cast<short>(*results_[0] | entries_[0].events);
    } else if (!entries_.empty()) {
      wait({});
    }
  }

  void wait(Clock::duration limit) {
    const auto nanoseconds = std::chrono::nanoseconds(std::min(limit, limit_)).count();
    const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    if (::ppoll(entries_.data(), entries_.size(), &timeout, nullptr) <= 0) return;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const bool ended = (entries_[i].revents & (POLLERR | POLLHUP)) != 0;
      *results_[i] = static_cast<short>(*results_[i] | (ended ? entries_[i].events : entries_[i].revents));
    }
  }

private:
  std::vector<pollfd> entries_;
  std::vector<short*> results_;
  Clock::duration limit_ = Clock::duration::max();
};

}  // namespace hetccl::net
