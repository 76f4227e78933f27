#pragma once

#include "diagnosis/verdict.hpp"
#include "runtime/black_box.hpp"
#include "runtime/operation.hpp"

namespace hetccl {

/// Keeps the recorder told of calls that stand still, finds out why they do, warns, and ends them at the timeout. It
/// belongs to the thread that drives the engine, and never blocks.
class StallWatch {
public:
  StallWatch(Channels& channels, Control& control, BlackBox& box) : channels_(channels), control_(control), box_(box) {}

  /// Looks at the lane's current call, or with `closing` at one that only its device still has to finish. `reached`:
  /// its stream has got to it. `allStill`: for how long no call has moved. Throws if the call cannot end well.
  void look(Lane& lane, const Binding& binding, Stall* closing, bool reached, Clock::duration allStill);

private:
  void listAwaited(Lane& lane, const Binding& binding, bool closing);
  void checkLeft(Stall& stall, Clock::duration allStill) const;
  void diagnose(Stall& stall, Clock::time_point now);
  Finding inquire();
  std::string preamble() const;

  Channels& channels_;
  Control& control_;
  BlackBox& box_;
  Snapshot::Wait wait_;   ///< Of the call that is being looked at.
  bool guessed_ = false;  ///< Its peer only stands for the others, and may well have left.
  Clock::time_point nextCount_;
};

}  // namespace hetccl
