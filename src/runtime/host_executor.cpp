#include "runtime/host_executor.hpp"

#include <cstring>

#include "runtime/page_copies.hpp"

namespace hetccl {
namespace {

enum StepKind : size_t { sending, receiving, copying };

StepKind kindOf(const Step& step) { return step.sends() ? sending : step.receives() ? receiving : copying; }

}  // namespace

void HostExecutor::start(const Binding& binding, size_t chunksDone) {
  const Plan& plan = *binding.plan;
  const size_t serialLoops = plan.concurrency ? plan.concurrency->firstLoop : plan.loops.size();
  binding_ = &binding;
  lastLoop_ = plan.loops.data() + serialLoops;
  finished_ = concurrent_ = false;
  serial_.cursor = Cursor({plan.loops.data(), serialLoops});
  for (; chunksDone > 0; --chunksDone) serial_.cursor.next();
  serial_.exchange.start(binding, serial_.cursor, pools_);
}

bool HostExecutor::advance() {
  if (concurrent_) return advanceWindows();
  const bool moved = advance(serial_, lastLoop_);
  if (!serial_.finished()) return moved;
  finished_ = !binding_->plan->concurrency;
  if (!finished_) openWindows();
  return true;
}

[[gnu::always_inline]] inline bool HostExecutor::advance(Sequence& sequence, const Loop* lastLoop) {
  // After so many bytes, the network and the other lanes get their turn.
  const size_t turn = channels_.network != nullptr ? 16 * KiB : 1 * MiB;
  size_t bytes = 0;

  bool moved = false;
  Cursor& cursor = sequence.cursor;
  const Binding& binding = *binding_;
  for (; !cursor.done() && bytes < turn && sequence.exchange.ready(cursor); cursor.next()) {
    task_.resolve(cursor, binding, sequence.exchange);
    if (task_.work.outputCount > 0) {
      perform(cursor);
      bytes += task_.bytes;
    }
    sequence.exchange.commit(cursor);
    moved = true;
  }

  sequence.exchange.grant(lastLoop);
  return moved;
}

[[gnu::always_inline]] inline void HostExecutor::perform(const Cursor& cursor) {
  const Step& step = cursor.step();
  if (const Pages* pages = binding_->pages.get()) [[unlikely]] {
    return step.sends() ? gatherPages(*pages, cursor.offset({}), task_.outputs[0], task_.bytes)
                        : scatterPages(*pages, cursor.offset({}), task_.inputs[0], task_.bytes, binding_->streams);
  }
  // The first output is the user's unless it dropped out. What the network is about to read had better stay cached.
  const bool streams = binding_->streams && step.outputs[0].place == Place::output &&
                       task_.work.outputCount == static_cast<int>(step.outputs.size());
  if (task_.computes) return binding_->reducer(task_.work, streams ? 0 : -1);
  for (int i = task_.work.outputCount - 1; i >= 0; --i) {
    if (i == 0 && streams) {
      copyStreaming(task_.outputs[i], task_.inputs[0], task_.bytes);
    } else {
      std::memcpy(task_.outputs[i], task_.inputs[0], task_.bytes);
    }
  }
}

void HostExecutor::openWindows() {
  const Concurrency& concurrency = *binding_->plan->concurrency;
  concurrent_ = true;
  lastOpenLoop_ = concurrency.phased ? concurrency.firstLoop : binding_->plan->loops.size() - 1;
  for (const size_t kind : {sending, receiving, copying}) {
    Window& window = windows_[kind];
    window.size = kind == copying ? 1 : concurrency.window;
    window.loop = concurrency.firstLoop;
    window.step = 0;
    while (window.sequences.size() < window.size) window.sequences.emplace_back(channels_, traffic_);
  }
}

const Step* HostExecutor::nextStep(size_t kind) {
  Window& window = windows_[kind];
  for (; window.loop <= lastOpenLoop_; ++window.loop, window.step = 0) {
    const std::vector<Step>& steps = binding_->plan->loops[window.loop].steps;
    while (window.step < steps.size()) {
      const Step& step = steps[window.step++];
      if (kindOf(step) == kind) return &step;
    }
  }
  return nullptr;
}

bool HostExecutor::advanceWindows() {
  bool moved = false;
  bool idle = true;
  for (const size_t kind : {sending, receiving, copying}) {
    Window& window = windows_[kind];
    const size_t slice = roundDown(pools_.send.bytes / window.size, cacheLine);
    size_t underWay = 0;
    for (size_t i = 0; i < window.size; ++i) {
      Sequence& sequence = window.sequences[i];
      if (sequence.finished()) {
        const Step* step = nextStep(kind);
        if (step == nullptr) continue;
        sequence.cursor = Cursor(*step);
        sequence.exchange.start(*binding_, sequence.cursor,
                                {{pools_.send.offset + i * slice, slice}, {pools_.receive.offset + i * slice, slice}});
        moved = true;
      }
      ++underWay;
      moved |= advance(sequence, nullptr);
    }
    if (kind == receiving) channels_.counters.peakFanIn.raiseTo(underWay);
    idle &= underWay == 0;
  }
  if (idle) finished_ = ++lastOpenLoop_ == binding_->plan->loops.size();
  return moved || idle;
}

void HostExecutor::listAwaited(std::vector<Rank>& peers) {
  serial_.exchange.listAwaited(serial_.cursor, peers);
  for (Window& window : windows_) {
    for (Sequence& sequence : window.sequences) sequence.exchange.listAwaited(sequence.cursor, peers);
  }
}

}  // namespace hetccl
