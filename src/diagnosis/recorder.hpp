#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "base/backoff.hpp"
#include "base/settings.hpp"
#include "diagnosis/snapshot.hpp"
#include "plan/signature.hpp"

namespace hetccl {

/// The flight recorder: one rank's recent calls, and what they wait for. The thread that drives the engine writes it,
/// with plain stores and no clock until a call stands still. Any thread may take a snapshot, whatever that one does.
class Recorder {
public:
  static constexpr size_t depth = 256;

  /// `identity` has the fields of a snapshot that never change.
  explicit Recorder(Snapshot identity) : identity_(std::move(identity)), lanes_(2 * identity_.size + 1) {
    noteCaller();
  }

  const Snapshot& identity() const { return identity_; }

  /// These two on the thread that makes a call. One that is queued must later be dequeued.
  void noteCaller() { thread_.store(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()), relaxed); }
  void queue(int lane) { lanes_[lane].queued.fetch_add(1, relaxed); }
  void dequeue(int lane) { lanes_[lane].queued.fetch_sub(1, relaxed); }

  void begin(int lane, Signature call) {
    const uint64_t index = count_.load(relaxed);
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(call);
    Entry& entry = entries_[index % depth];
    entry.words[0].store(words[0], std::memory_order_release);
    entry.words[1].store(words[1], std::memory_order_release);
    entry.lane.store(lane, std::memory_order_release);
    entry.waited.store(0, relaxed);
    count_.store(index + 1, std::memory_order_release);
    lanes_[lane].entry = index;
    lanes_[lane].begun.store(call.sequence(), relaxed);
  }
  void end(int lane) { lanes_[lane].ended.store(lanes_[lane].begun.load(relaxed), relaxed); }

  /// The lane's current call has stood still for peers for so much longer.
  void addWaiting(int lane, Seconds time);
  /// Repeat it while the wait lasts. `closing`: the call has ended but for its device's part.
  void noteWait(const Snapshot::Wait& wait, bool closing);
  void forgetClosing();
  /// From any thread.
  void noteNetwork(uint64_t tcpBytes, uint64_t retransmissions);

  Snapshot snapshot(bool withCalls) const;
  /// The oldest call under way, such as "allreduce #41", or "after" the last. Empty before the first.
  std::string whereabouts() const;

  /// Such as "allreduce #41" or "send #2".
  static std::string nameOf(int lane, Signature call);
  /// Snapshot::time now.
  static double now() { return Seconds(Clock::now().time_since_epoch()).count(); }

private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  /// A reader that sees a new field also sees the count that tells it to discard the entry.
  struct Entry {
    std::array<std::atomic<uint64_t>, 2> words;
    std::atomic<int> lane;
    std::atomic<float> waited;
  };

  /// They order nothing: a snapshot matters only once they stand still.
  struct LaneCounts {
    std::atomic<uint32_t> begun;
    std::atomic<uint32_t> ended;
    std::atomic<uint32_t> queued;
    uint64_t entry = 0;  ///< The writer's own: of the call that began last.
  };

  struct Noted {
    Snapshot::Wait wait;
    double time;
  };

  struct Recent {
    int lane;
    Signature call;
    float waited;
  };

  std::vector<Recent> recent(size_t most) const;
  bool hasEnded(int lane, uint32_t sequence) const {
    return static_cast<int32_t>(lanes_[lane].ended.load(relaxed) - sequence) >= 0;
  }

  const Snapshot identity_;
  std::vector<LaneCounts> lanes_;
  std::atomic<uint64_t> count_ = 0;  ///< Publishes the entries below it.
  std::atomic<uint64_t> thread_ = 0;
  std::array<Entry, depth> entries_{};

  mutable std::mutex mutex_;    ///< Guards the rest.
  std::map<int, Noted> waits_;  ///< By lane, and one of a closing call.
  uint64_t tcpBytes_ = 0;
  uint64_t retransmissions_ = 0;
};

}  // namespace hetccl
