#pragma once

#include <memory>
#include <unordered_map>

#include "plan/job.hpp"
#include "runtime/request.hpp"

namespace hetccl {

/// This rank's plans for its recent calls. When it is full it starts afresh; operations keep their own plans alive.
class PlanCache {
public:
  struct Entry {
    Call call;
    std::shared_ptr<const Plan> plan;
    HostReducer reducer;
    bool streams;  ///< As in Binding.
  };

  PlanCache(const Job& job, Rank self) : job_(job), self_(self) {}

  /// Valid until the next call. `slotBytes` is the size of the pool of the request's lane.
  const Entry& find(const Request& request, size_t slotBytes) {
    const Key key{request.call.signature, request.lane()};
    return last_ != nullptr && key == lastKey_ ? *last_ : lookUp(key, request, slotBytes);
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

  const Entry& lookUp(const Key& key, const Request& request, size_t slotBytes);
  Plan makePlan(const Request& request, size_t slotBytes) const;

  const Job& job_;
  Rank self_;
  std::unordered_map<Key, Entry, Hash> entries_;
  size_t weight_ = 0;
  Key lastKey_;
  const Entry* last_ = nullptr;  ///< Set only if the key says all about its call.
};

}  // namespace hetccl
