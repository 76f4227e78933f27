#pragma once

#include <limits>

#include "base/settings.hpp"

namespace hetccl::net {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Learns how fast senders may send toward us together, from what arrives. Until a packet is lost there is no limit,
/// so a network that can buffer a burst pays nothing.
class DeliveryRate {
public:
  /// Takes one period in which granted bytes were under way all the time.
  void add(double bytes, Seconds period, bool lost);

  /// Bytes a second: the most that arrived lately, and what the senders should keep to.
  double peak() const { return peak_; }
  double pace() const { return pace_; }

private:
  double peak_ = 0;
  double pace_ = unlimited;
  double step_ = 0;
};

}  // namespace hetccl::net
