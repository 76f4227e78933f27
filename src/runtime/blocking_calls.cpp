// How a host rank's blocking calls run on the caller's thread. A small one has some tens of nanoseconds to spend here.

#include "runtime/communicator.hpp"

namespace hetccl {

/// `asked` returns the request, which a call that the flat plan finishes does without.
template <class Asked>
[[gnu::always_inline]] inline void Communicator::run(const PlanCache::Entry& entry, const Memory& memory, Asked asked) {
  failure_->throwIfHappened();
  const size_t done = engine_.start(*entry.lane, entry.call.signature, entry.flat, memory);
  entry.flat.endsAfter(done) ? engine_.end(*entry.lane) : finish(asked(), entry, done);
}

[[gnu::flatten]] void Communicator::run(const Request& request) {
  const auto mark = issuing();
  run(plans_.find(request, laneOf(request)), memoryOf(request.input, request.output),
      [&]() -> const Request& { return request; });
}

const PlanCache::Entry* Communicator::repeats(const Repetition& call) const {
  const PlanCache::Entry* entry = plans_.recent(call.signature, call.lane());
  return entry != nullptr && isHost_ && proxyIdle() && entry->buffers.accept(call.input, call.output) ? entry : nullptr;
}

[[gnu::flatten]] bool Communicator::runAgain(const Repetition& call) {
  const auto mark = issuing();
  const PlanCache::Entry* entry = repeats(call);
  if (entry != nullptr) run(*entry, memoryOf(call.input, call.output), [&] { return requestFor(call); });
  return entry != nullptr;
}

[[gnu::flatten]] bool Communicator::brief(const Repetition& call) const {
  const PlanCache::Entry* entry = repeats(call);
  return entry != nullptr && entry->flat.endsAfter(1) && !failure_->happened();
}

[[gnu::flatten]] bool Communicator::attempt(const Repetition& call) {
  failure_->throwIfHappened();
  const PlanCache::Entry* entry = plans_.recent(call.signature, call.lane());
  return entry != nullptr && proxyIdle() &&
         engine_.attempt(*entry->lane, call.signature, entry->flat, memoryOf(call.input, call.output));
}

[[gnu::noinline]] Request Communicator::requestFor(const Repetition& call) const {
  Request request{call.communicator, {call.signature}, call.input, call.output, nullptr, {}, call.kind, call.peer};
  request.buffers = request.buffersOn(rank(), size());
  request.inPlace = request.buffers.overlap(call.input, call.output);
  return request;
}

[[gnu::noinline]] void Communicator::finish(const Request& request, const PlanCache::Entry& entry, size_t chunksDone) {
  Lane& lane = *entry.lane;
  Binding binding = bind(request, entry);
  binding.signature = binding.signature.numbered(lane.sequence);
  engine_.run(lane, binding, chunksDone);
}

}  // namespace hetccl
