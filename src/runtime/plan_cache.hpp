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
    int laneNumber;
    Lane* lane;
    Call call;
    std::shared_ptr<Plan> plan;  ///< It changes only while no operation shares it.
    Buffers buffers;
    FlatPlan flat;
    HostReducer reducer = nullptr;
    bool streams = false;  ///< As in Binding.
  };

  explicit PlanCache(Channels& channels) : channels_(channels) {}

  /// Valid until the next `find`.
  const Entry& find(const Request& request, Lane& lane) {
    const Entry* entry = recent(request.call.signature, lane.number);
    return entry != nullptr && (request.call.even() || entry->call == request.call) ? *entry : lookUp(request, lane);
  }

  /// Null unless `find` has lately returned such an entry.
  [[gnu::always_inline]] const Entry* recent(Signature call, int lane) const {
    const Entry* entry = recent_[Hash()({call, lane}) % recent_.size()];
    return entry != nullptr && entry->laneNumber == lane && entry->call.signature == call ? entry : nullptr;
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

  const Entry& lookUp(const Request& request, Lane& lane);
  bool rebind(Entry& entry, const Request& request);
  void complete(Entry& entry, const Request& request);
  Plan makePlan(const Request& request, size_t slotBytes) const;

  Channels& channels_;
  std::unordered_map<Key, Entry, Hash> entries_;
  size_t weight_ = 0;
  std::array<const Entry*, 256> recent_{};  ///< By hash.
};

}  // namespace hetccl
