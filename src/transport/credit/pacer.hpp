#pragma once

#include <functional>
#include <vector>

#include "base/backoff.hpp"
#include "transport/credit/delivery_rate.hpp"
#include "transport/credit/inbox.hpp"

namespace hetccl::net {

/// One sender, as the pacer sees it.
struct Flow {
  Inbox& inbox;
  std::function<uint64_t()> losses;  ///< Grows when its packets are lost.
  double rate = unlimited;           ///< What it is to be told.

  // The pacer's own.
  bool joined = false;
  bool admitted = false;
  bool flowing = false;  ///< It has delivered since it last had nothing under way.
  Offset done = 0;
  uint64_t lossesSeen = 0;
  Clock::time_point heard{};  ///< When it joined, was admitted, or last delivered.
};

/// Grants strict pieces, so that senders together neither have more than a window under way toward this rank nor send
/// faster than it receives. Each gets a part in proportion to what it has left, so all finish together, and a sender
/// that serves many such receivers is asked for no more than its own link carries.
class Pacer {
public:
  static constexpr size_t smallestWindow = 512 * KiB;
  static constexpr size_t largestWindow = 8 * MiB;
  static constexpr size_t mostSenders = 32;
  /// A sender that delivers nothing for this long gives its part up.
  static constexpr auto patience = std::chrono::milliseconds(100);

  /// Call it when a strict piece is posted.
  void join(Flow& flow);
  bool idle() const { return flows_.empty(); }

  /// Before sending: extends credit and sets rates.
  void grant(Clock::time_point now);
  /// After receiving.
  void measure(Clock::time_point now);

  size_t window() const;

private:
  double admit(Clock::time_point now);
  void setRates(double total);
  void sample(Clock::time_point now, size_t arrived, bool steady);
  void countLosses(Flow& flow);

  std::vector<Flow*> flows_;  // In the order of posting, which the schedule has staggered.
  DeliveryRate delivery_;
  bool newcomers_ = false;
  bool reserving_ = false;

  // The period that is being measured. It leaves out the start and the end of a call, when the link cannot be full.
  std::optional<Clock::time_point> steadySince_;
  Clock::duration period_{};
  size_t delivered_ = 0;
  uint64_t losses_ = 0;
};

}  // namespace hetccl::net
