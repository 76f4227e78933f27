#pragma once

#include <array>
#include <limits>

#include "base/settings.hpp"

namespace hetccl::net {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Learns how fast senders may send toward us together, from what arrives.
///
/// There is no limit until packets are lost or the rate stays at a ceiling. Then what arrives is taken as the capacity,
/// and the pace is set just below it. While all arrives, the pace is raised in growing steps; a step that brings
/// nothing is taken back, and followed by an ever longer rest. Loss with a shortfall lowers the pace again.
class DeliveryRate {
public:
  /// Takes one period in which the senders could have filled the link all the time.
  void add(double bytes, Seconds period, uint64_t losses);

  /// Bytes a second: the most that arrived lately, and what the senders should keep to.
  double peak() const { return peak_; }
  double pace() const { return pace_; }

private:
  static constexpr size_t samplesPerRound = 5;  // Their median ignores a stall, and the burst after it.

  void settleAt(double capacity);
  void finishRound();
  void stepUp();
  void stepBack(double delivered);

  std::array<double, samplesPerRound> samples_{};
  size_t sampleCount_ = 0;
  uint64_t losses_ = 0;

  double peak_ = 0;
  double pace_ = unlimited;
  double previousRound_ = 0;
  double proven_ = 0;  // What the link has carried lately.
  double step_ = 0;    // By which this round's pace was raised.
  int rest_ = 0;       // Rounds.
  int restLeft_ = 0;
};

}  // namespace hetccl::net
