#pragma once

#include <algorithm>
#include <vector>

#include "base/types.hpp"

namespace hetccl::net {

/// Deals bytes out to sockets or queue pairs, in proportion to their shares.
class Striper {
public:
  /// Shares add up to 1.
  void add(double share) { lanes_.push_back({share, 0}); }
  size_t size() const { return lanes_.size(); }
  double share(size_t lane) const { return lanes_[lane].share; }

  /// The lane that is furthest behind its share.
  size_t next() const { return std::ranges::min_element(lanes_, {}, &Lane::load) - lanes_.begin(); }

  /// How many of `available` bytes of a piece the lane should take, so that even one piece uses all lanes.
  size_t cut(size_t lane, size_t pieceBytes, size_t available, size_t smallest) const {
    const auto fair = static_cast<size_t>(static_cast<double>(pieceBytes) * lanes_[lane].share);
    const size_t stripe = std::max(smallest, roundUp(fair, 4 * KiB));
    return available < stripe + smallest / 2 ? available : stripe;
  }

  void charge(size_t lane, size_t bytes) { lanes_[lane].load += static_cast<double>(bytes) / lanes_[lane].share; }

private:
  struct Lane {
    double share;
    double load;
  };
  std::vector<Lane> lanes_;
};

}  // namespace hetccl::net
