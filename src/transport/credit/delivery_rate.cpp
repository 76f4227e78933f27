#include "transport/credit/delivery_rate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hetccl::net {
namespace {

constexpr double noise = 0.02;       // Of the median of a round.
constexpr double headroom = 0.0125;  // Lets queues empty.
constexpr double firstStep = 0.03;
constexpr double largestStep = 0.5;
constexpr uint64_t manyLosses = 20;  // A few packets also arrive out of order where none is lost.
constexpr int shortestRest = 16;
constexpr int longestRest = 64;

}  // namespace

void DeliveryRate::add(double bytes, Seconds period, uint64_t losses) {
  const double rate = bytes / period.count();
  peak_ = std::max(rate, 0.99 * peak_);
  losses_ += losses;
  samples_[sampleCount_++] = rate;
  if (sampleCount_ < samplesPerRound) return;
  std::ranges::sort(samples_);
  finishRound();
  sampleCount_ = 0;
  losses_ = 0;
}

void DeliveryRate::settleAt(double capacity) {
  pace_ = (1 - headroom) * capacity;
  step_ = 0;
  rest_ = restLeft_ = 0;
}

void DeliveryRate::finishRound() {
  const double delivered = samples_[samplesPerRound / 2];
  // One round can be off either way, so only what two in a row show is believed.
  const double before = std::exchange(previousRound_, delivered);
  const double better = std::max(delivered, before);
  proven_ = std::max(std::min(delivered, before), 0.99 * proven_);
  if (pace_ == unlimited) {
    // Unpaced senders leave the link idle at times, so its capacity is above the median.
    if (losses_ >= manyLosses || std::abs(delivered - before) < noise * better) settleAt(samples_[samplesPerRound - 2]);
  } else if (step_ > 0) {
    delivered >= pace_ / (1 + step_ / 4) ? stepUp() : stepBack(delivered);
  } else if (delivered >= (1 - noise) * pace_) {
    if (restLeft_ == 0) return stepUp();
    --restLeft_;
  } else if (losses_ > 0 && better < (1 - noise) * pace_) {
    settleAt(better);
  }
}

void DeliveryRate::stepUp() {
  step_ = std::clamp(2 * step_, firstStep, largestStep);
  pace_ *= 1 + step_;
}

void DeliveryRate::stepBack(double delivered) {
  const double before = pace_ / (1 + std::exchange(step_, 0));
  pace_ = std::max((1 - headroom / 2) * before, (1 - headroom) * delivered);
  // If less arrived than before, the round was disturbed; if much more, the next step may gain too.
  const bool atCapacity = delivered > (1 - noise) * std::max(before, proven_) && pace_ < (1 + noise) * before;
  restLeft_ = rest_ = atCapacity ? std::clamp(2 * rest_, shortestRest, longestRest) : 0;
}

}  // namespace hetccl::net
