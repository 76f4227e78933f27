#pragma once

#include <memory>
#include <unordered_map>

#include "runtime/flat_plan.hpp"
#include "runtime/operation.hpp"
#include "runtime/request.hpp"

namespace hetccl {

/// This rank's plans for its recent calls. When it is full it starts afresh; operations keep their own plans alive.
class PlanCache {
public:
  struct Entry {
    Call call;
    int lane;
    std::shared_ptr<const Plan> plan;
    HostReducer reducer;
    bool streams;  ///< As in Binding.
    FlatPlan flat;
  };

  explicit PlanCache(Channels& channels) : channels_(channels) {}

  /// Valid until the next call.
  const Entry& find(const Request& request, const Lane& lane) {
    const Entry* last = lasts_[lane.number % lasts_.size()];
    const bool same = last != nullptr && last->lane == lane.number && last->call.signature == request.call.signature;
    return same && (request.call.even() || last->call == request.call) ? *last : lookUp(request, lane);
  }

private:
  struct Key {
    Signature signature;
    int lane = 0;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const { return key.signature.hash() + key.lane; }
  };

  const Entry& lookUp(const Request& request, const Lane& lane);
  Entry makeEntry(const Request& request, const Lane& lane) const;
  Plan makePlan(const Request& request, size_t slotBytes) const;

  Channels& channels_;
  std::unordered_map<Key, Entry, Hash> entries_;
  size_t weight_ = 0;
  std::array<const Entry*, 32> lasts_{};  ///< What was found last for the lanes of each remainder.
};

}  // namespace hetccl
