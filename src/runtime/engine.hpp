#pragma once

#include <vector>

#include "runtime/flat_plan.hpp"
#include "runtime/natives.hpp"
#include "runtime/stall_watch.hpp"

namespace hetccl {

/// Moves a communicator's operations forward, lane by lane, and ends them when something fails. One thread at a time
/// drives it: the proxy, or a blocking call while the proxy has nothing to do.
class Engine {
public:
  Engine(Channels& channels, Control& control, Failure& failure, Natives& natives, BlackBox& box)
      : channels_(channels),
        control_(control),
        failure_(failure),
        natives_(natives),
        recorder_(box.recorder()),
        ledger_(box.ledger()),
        stallWatch_(channels, control, box),
        spins_(channels.job.crowded() ? 0 : Backoff::defaultSpins) {}

  /// Begins a blocking call on an idle lane, and returns the chunks that it has done. `end` or `run` must follow.
  [[gnu::always_inline]] size_t start(Lane& lane, Signature call, const FlatPlan& flat, const Memory& memory) {
    // The books are kept while the first messages travel.
    const size_t done = flat.run(memory, lane.sequence + 1, 0, 0);
    recorder_.noteCaller();
    begin(lane, call);
    return flat.endsAfter(done) ? done : flat.run(memory, lane.sequence, done, spins_);
  }
  /// Does a blocking call of one chunk whole, or else leaves no trace.
  [[gnu::always_inline]] bool attempt(Lane& lane, Signature call, const FlatPlan& flat, const Memory& memory) {
    if (flat.run(memory, lane.sequence + 1, 0, spins_) == 0) return false;
    recorder_.noteCaller();
    begin(lane, call);
    end(lane);
    return true;
  }
  /// These two throw the communicator's error, unless the call has succeeded.
  void run(Lane& lane, const Binding& binding, size_t chunksDone);
  void end(Lane& lane) {
    lane.stall.moved = anyStall_.moved = true;
    if (channels_.shm.poisoned()) [[unlikely]]
      failPoisoned();
    recorder_.end(lane.number);
  }

  void add(Operation& operation);
  /// Never blocks or throws. Appends the operations that it has finished with, and says whether anything moved.
  bool poll(std::vector<Operation*>& ended);
  /// Whether no operation is left, or with `graphs` false, none but those that wait for a replay.
  bool idle(bool graphs = true) const;

  /// Looks for a timeout, a rank that has left, and an error of the vendor's library. Call it now and then.
  void watch();
  /// For a driver that has nothing to do.
  void sleep(Clock::duration limit);
  Backoff backoff() const { return Backoff(spins_); }

  /// After a failure: lets the streams that operations hold go on. From any thread.
  void release() { released_.store(true, std::memory_order_release); }

private:
  /// Gives the call its number.
  Signature begin(Lane& lane, Signature call) {
    call = call.numbered(++lane.sequence);
    recorder_.begin(lane.number, call);
    if (lane.traffic == Traffic::collective) ledger_.enter(call);
    return call;
  }

  bool advance(Lane& lane, std::vector<Operation*>& ended);
  Operation* nextOperation(Lane& lane, std::vector<Operation*>& ended);
  void finish(Lane& lane, std::vector<Operation*>& ended);
  bool drain(std::vector<Operation*>& ended);
  bool closeOperations(std::vector<Operation*>& ended);
  void watch(Lane& lane, const Binding& binding, Stall* closing, bool reached);
  [[noreturn]] void failPoisoned();
  Error cause() const;
  void fail();

  Channels& channels_;
  Control& control_;
  Failure& failure_;
  Natives& natives_;
  Recorder& recorder_;
  Ledger& ledger_;
  StallWatch stallWatch_;
  int spins_;

  std::vector<Lane*> lanes_;         ///< Those with operations.
  std::vector<Operation*> closing_;  ///< Their last gate is raised, and the device has yet to pass it.
  Stall closingStall_;
  Stall anyStall_;
  bool abandoned_ = false;
  std::atomic<bool> released_ = false;  ///< Publishes the poison, which must come before any gate is forced.
};

}  // namespace hetccl
