#include "transport/credit/delivery_rate.hpp"

#include <algorithm>

namespace hetccl::net {

void DeliveryRate::add(double bytes, Seconds period, bool lost) {
  const double delivered = bytes / period.count();
  peak_ = std::max(delivered, peak_ * 0.995);
  if (lost) {
    pace_ = std::max(0.9 * peak_, std::min(peak_, 0.985 * pace_));
    step_ = 0.0005;
  } else if (delivered > 0.985 * pace_) {
    pace_ *= 1 + step_;
    step_ = std::min(0.25, 1.15 * step_);
  }
}

}  // namespace hetccl::net
