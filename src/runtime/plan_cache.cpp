#include "runtime/plan_cache.hpp"

#include "algorithms/algorithm.hpp"

namespace hetccl {
namespace {

/// In steps of about 200 bytes each.
constexpr size_t mostWeight = 1 << 17;

/// Beside a neighbour's, buffers of this size do not stay in the last-level cache, and push everything else out of it.
bool exceedsCache(const Request& request) {
  const auto total = [](const std::vector<Extent>& blocks, size_t bytes) {
    if (!blocks.empty()) bytes = 0;
    for (const Extent& block : blocks) bytes += block.bytes;
    return bytes;
  };
  return std::max(total(request.call.sends, request.buffers.inputBytes),
                  total(request.call.receives, request.buffers.outputBytes)) >= 16 * MiB;
}

size_t weightOf(const PlanCache::Entry& entry) {
  size_t weight = 8 + entry.call.matrix.size() / 16;
  for (const Loop& loop : entry.plan->loops) weight += loop.steps.size();
  return weight;
}

}  // namespace

const PlanCache::Entry& PlanCache::lookUp(const Request& request, Lane& lane) {
  const Key key{request.call.signature, lane.number};
  auto found = entries_.find(key);
  if (found == entries_.end() || (found->second.call != request.call && !rebind(found->second, request))) {
    Entry entry{lane.number, &lane, request.call, std::make_shared<Plan>(makePlan(request, lane.pools.send.bytes))};
    complete(entry, request);
    if (found != entries_.end()) weight_ -= weightOf(found->second);
    if (weight_ > mostWeight) {
      entries_.clear();
      recent_ = {};
      weight_ = 0;
    }
    weight_ += weightOf(entry);
    found = entries_.insert_or_assign(key, std::move(entry)).first;
  }
  return *(recent_[Hash()(key) % recent_.size()] = &found->second);
}

bool PlanCache::rebind(Entry& entry, const Request& request) {
  if (entry.plan.use_count() > 1 || !rebindCounts(*entry.plan, entry.call, request.call, channels_.self)) return false;
  entry.call.sends = request.call.sends;
  entry.call.receives = request.call.receives;
  complete(entry, request);
  return true;
}

/// Works out what follows from the entry's call and plan.
void PlanCache::complete(Entry& entry, const Request& request) {
  const Signature signature = entry.call.signature;
  Binding binding{
      .plan = entry.plan.get(), .signature = signature, .ranks = channels_.job.size(), .pages = request.pages};
  entry.streams = binding.streams = exceedsCache(request);
  if (entry.call.reduces()) entry.reducer = binding.reducer = hostReducer(signature.type(), binding.basicOp());
  entry.buffers = request.buffers;
  entry.flat.assign(channels_, entry.lane->traffic, binding);
}

Plan PlanCache::makePlan(const Request& request, size_t slotBytes) const {
  const Job& job = channels_.job;
  const Rank self = channels_.self;
  const size_t bytes = request.call.bytes();
  const auto transfer = [&](bool sends) {
    return (request.pages ? slotTransferPlan : transferPlan)(job, self, request.peer, sends, bytes, slotBytes);
  };
  switch (request.kind) {
    case Request::Kind::send: return transfer(true);
    case Request::Kind::receive: return transfer(false);
    case Request::Kind::copy: return std::move(PlanBuilder(job.staging().chunk).copy(input(), output(), bytes)).build();
    case Request::Kind::collective: break;
  }
  const Algorithm algorithm = chooseAlgorithm(job, request.call);
  log(LogLevel::debug, "{} of count {} takes the algorithm {}",
      collectiveNames[static_cast<size_t>(request.call.collective())], request.call.signature.count(), algorithm.name);
  return algorithm.planFor(self);
}

}  // namespace hetccl
