#include "diagnosis/recorder.hpp"

#include <algorithm>

namespace hetccl {
namespace {

/// Nothing withdraws a wait, since that would cost the calls that move. It lapses after so many seconds.
constexpr double waitLapse = 1;
constexpr int closingKey = -1;

std::string withArguments(int lane, Signature call) {
  using enum Collective;
  const Collective kind = call.collective();
  if (kind == barrier) return call.name();
  std::string text =
      fmt::format("{} (count {}, {}", Recorder::nameOf(lane, call), call.count(), dataTypes[call.typeByte()].name);
  if (lane > 0) text += fmt::format(", peer {}", (lane - 1) / 2);
  if (call.reduces()) text += fmt::format(", {}", opNames[call.opByte()]);
  if (kind == reduce || kind == broadcast || kind == gather || kind == scatter) {
    text += fmt::format(", root {}", call.root());
  }
  return text + ")";
}

/// 0 for the uneven calls, whose signatures do not tell.
uint64_t largerBufferOf(Signature call, int size) {
  using enum Collective;
  const Collective kind = call.collective();
  if (kind == reduceScatterV || kind == allGatherV || kind == alltoAllV) return 0;
  const bool whole = kind == allReduce || kind == reduce || kind == broadcast || kind == sendReceive;
  return call.count() * sizeOf(call.type()) * (whole ? 1 : size);
}

}  // namespace

std::string Recorder::nameOf(int lane, Signature call) {
  return lane == 0 ? call.name() : fmt::format("{} #{}", isSendLane(lane) ? "send" : "recv", call.sequence());
}

void Recorder::addWaiting(int lane, Seconds time) {
  const uint64_t index = lanes_[lane].entry;
  if (count_.load(relaxed) - index > depth) return;
  std::atomic<float>& waited = entries_[index % depth].waited;
  waited.store(waited.load(relaxed) + static_cast<float>(time.count()), relaxed);
}

void Recorder::noteWait(const Snapshot::Wait& wait, bool closing) {
  const std::lock_guard lock(mutex_);
  waits_[closing ? closingKey : wait.lane] = {wait, now()};
}

void Recorder::forgetClosing() {
  const std::lock_guard lock(mutex_);
  waits_.erase(closingKey);
}

void Recorder::noteNetwork(uint64_t tcpBytes, uint64_t retransmissions) {
  const std::lock_guard lock(mutex_);
  tcpBytes_ = tcpBytes;
  retransmissions_ = retransmissions;
}

std::vector<Recorder::Recent> Recorder::recent(size_t most) const {
  constexpr auto acquire = std::memory_order_acquire;
  std::vector<Recent> calls;
  const uint64_t end = count_.load(acquire);
  for (uint64_t index = end - std::min<uint64_t>(end, most); index < end; ++index) {
    const Entry& entry = entries_[index % depth];
    const std::array words{entry.words[0].load(acquire), entry.words[1].load(acquire)};
    const Recent call{entry.lane.load(acquire), std::bit_cast<Signature>(words), entry.waited.load(relaxed)};
    if (count_.load(relaxed) - index < depth) calls.push_back(call);
  }
  return calls;
}

std::string Recorder::whereabouts() const {
  const std::vector<Recent> calls = recent(depth);
  for (const Recent& each : calls) {
    if (!hasEnded(each.lane, each.call.sequence())) return nameOf(each.lane, each.call);
  }
  return calls.empty() ? "" : "after " + nameOf(calls.back().lane, calls.back().call);
}

Snapshot Recorder::snapshot(bool withCalls) const {
  Snapshot taken = identity_;
  taken.thread = thread_.load(relaxed);
  taken.time = now();
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) {
    const LaneCounts& counts = lanes_[lane];
    const uint32_t queued = counts.queued.load(relaxed);
    const uint32_t begun = counts.begun.load(relaxed);
    if (begun != 0 || queued != 0) taken.lanes.push_back({lane, begun, counts.ended.load(relaxed), queued});
  }
  for (const auto& [lane, call, waited] : recent(withCalls ? depth : 1)) {
    taken.lastCall = withArguments(lane, call);
    if (withCalls)
      taken.calls.push_back({lane, call.sequence(), taken.lastCall, largerBufferOf(call, taken.size), waited});
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [key, noted] : waits_) {
    const bool over = key != closingKey && hasEnded(key, noted.wait.sequence);
    if (!over && taken.time - noted.time < waitLapse) taken.waits.push_back(noted.wait);
  }
  taken.tcpBytes = tcpBytes_;
  taken.retransmissions = retransmissions_;
  return taken;
}

}  // namespace hetccl
