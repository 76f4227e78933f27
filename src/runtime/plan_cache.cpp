#include "runtime/plan_cache.hpp"

#include "algorithms/algorithm.hpp"

namespace hetccl {
namespace {

/// In steps of about 200 bytes each.
constexpr size_t mostWeight = 1 << 17;

/// An output of this size would push everything else out of the last-level cache, and not stay there itself.
constexpr size_t streamingBytes = 32 * MiB;

size_t writtenBytes(const Request& request) {
  size_t bytes = request.call.receives.empty() ? request.buffers.outputBytes : 0;
  for (const Extent& block : request.call.receives) bytes += block.bytes;
  return bytes;
}

size_t weightOf(const PlanCache::Entry& entry) {
  size_t weight = 4 + entry.call.matrix.size() / 16;
  for (const Loop& loop : entry.plan->loops) weight += loop.steps.size();
  return weight;
}

}  // namespace

const PlanCache::Entry& PlanCache::lookUp(const Key& key, const Request& request, size_t slotBytes) {
  const Call& call = request.call;
  last_ = nullptr;
  auto found = entries_.find(key);
  if (found == entries_.end() || found->second.call != call) {
    const hetcclRedOp_t op = Binding{.signature = call.signature}.basicOp();
    Entry entry{call, std::make_shared<const Plan>(makePlan(request, slotBytes)),
                call.reduces() ? hostReducer(call.signature.type(), op) : nullptr,
                writtenBytes(request) >= streamingBytes};
    if (found != entries_.end()) weight_ -= weightOf(found->second);
    if (weight_ > mostWeight) {
      entries_.clear();
      weight_ = 0;
    }
    weight_ += weightOf(entry);
    found = entries_.insert_or_assign(key, std::move(entry)).first;
  }
  lastKey_ = key;
  if (call.shares.empty() && call.sends.empty()) last_ = &found->second;
  return found->second;
}

Plan PlanCache::makePlan(const Request& request, size_t slotBytes) const {
  const size_t bytes = request.call.bytes();
  const auto transfer = [&](bool sends) {
    return request.pages ? slotTransferPlan(job_, self_, request.peer, sends, bytes, slotBytes)
                         : (sends ? sendPlan : receivePlan)(job_, self_, request.peer, bytes, slotBytes);
  };
  switch (request.kind) {
    case Request::Kind::send: return transfer(true);
    case Request::Kind::receive: return transfer(false);
    case Request::Kind::copy:
      return std::move(PlanBuilder(job_.staging().chunk).copy(input(), output(), bytes)).build();
    case Request::Kind::collective: break;
  }
  const Algorithm algorithm = chooseAlgorithm(job_, request.call);
  log(LogLevel::debug, "{} of count {} takes the algorithm {}",
      collectiveNames[static_cast<size_t>(request.call.collective())], request.call.signature.count(), algorithm.name);
  return algorithm.planFor(self_);
}

}  // namespace hetccl
