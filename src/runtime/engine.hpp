#pragma once

#include <vector>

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
        stallWatch_(channels, control, box) {}

  /// Runs one call on an idle lane to its end, or throws the communicator's error.
  void run(Lane& lane, Binding& binding);

  void add(Operation& operation);
  /// Never blocks or throws. Appends the operations that it has finished with, and says whether anything moved.
  bool poll(std::vector<Operation*>& ended);
  /// Whether no operation is left, or with `graphs` false, none but those that wait for a replay.
  bool idle(bool graphs = true) const;

  /// Looks for a timeout, a rank that has left, and an error of the vendor's library. Call it now and then.
  void watch();
  /// For a driver that has nothing to do.
  void sleep(Clock::duration limit);
  Backoff backoff() const { return Backoff(channels_.job.crowded() ? 0 : Backoff::defaultSpins); }

  /// After a failure: lets the streams that operations hold go on. From any thread.
  void release() { released_.store(true, std::memory_order_release); }

private:
  bool advance(Lane& lane, std::vector<Operation*>& ended);
  Operation* nextOperation(Lane& lane, std::vector<Operation*>& ended);
  void finish(Lane& lane, std::vector<Operation*>& ended);
  bool drain(std::vector<Operation*>& ended);
  bool closeOperations(std::vector<Operation*>& ended);
  void watch(Lane& lane, const Binding& binding, Stall* closing, bool reached);
  void checkPoison();
  void fail();

  Channels& channels_;
  Control& control_;
  Failure& failure_;
  Natives& natives_;
  Recorder& recorder_;
  StallWatch stallWatch_;

  std::vector<Lane*> lanes_;         ///< Those with operations.
  std::vector<Operation*> closing_;  ///< Their last gate is raised, and the device has yet to pass it.
  Stall closingStall_;
  Stall anyStall_;
  bool abandoned_ = false;
  std::atomic<bool> released_ = false;  ///< Publishes the poison, which must come before any gate is forced.
};

}  // namespace hetccl
