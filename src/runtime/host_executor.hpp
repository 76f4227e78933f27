#pragma once

#include <deque>

#include "runtime/exchange.hpp"

namespace hetccl {

/// Runs a plan whose buffers are in host memory, doing each step's work on the thread that calls `advance`.
class HostExecutor {
public:
  HostExecutor(Channels& channels, Traffic traffic, const Pools& pools)
      : channels_(channels), traffic_(traffic), pools_(pools), serial_(channels, traffic) {}

  /// The binding must last until the plan is finished. A FlatPlan may have done its first chunks.
  void start(const Binding& binding, size_t chunksDone = 0);
  /// Never blocks. Says whether any step moved.
  bool advance();
  bool finished() const { return finished_; }
  void listAwaited(std::vector<Rank>& peers);

private:
  /// Steps that run one after another.
  struct Sequence {
    Sequence(Channels& channels, Traffic traffic) : exchange(channels, traffic) {}
    bool finished() { return cursor.done() && exchange.flushed(); }

    Exchange exchange;
    Cursor cursor;
  };

  /// The sends, the receives or the local copies of a concurrent plan: a sequence for each step that is under way.
  struct Window {
    std::deque<Sequence> sequences;
    size_t size = 0;
    size_t loop = 0;  ///< With `step`: where to look for the next one to start.
    size_t step = 0;
  };

  bool advance(Sequence& sequence, const Loop* lastLoop);
  void perform(const Cursor& cursor);

  void openWindows();
  const Step* nextStep(size_t kind);
  bool advanceWindows();

  Channels& channels_;
  Traffic traffic_;
  Pools pools_;
  const Binding* binding_ = nullptr;
  const Loop* lastLoop_ = nullptr;
  bool finished_ = true;
  bool concurrent_ = false;
  Sequence serial_;
  Task task_;
  std::array<Window, 3> windows_;
  size_t lastOpenLoop_ = 0;
};

}  // namespace hetccl
