#pragma once

#include <algorithm>
#include <span>

#include "plan/plan.hpp"

namespace hetccl {

/// Walks the chunks of some loops, or of one step, in serial order.
class Cursor {
public:
  Cursor() = default;
  explicit Cursor(std::span<const Loop> loops) : loop_(loops.data()), lastLoop_(loop_ + loops.size()) { enterLoop(); }
  explicit Cursor(const Step& step)
      : first_(&step), last_(&step + 1), step_(&step), iteration_(step.delay), iterations_(step.delay + step.chunks) {}

  bool done() const { return step_ == nullptr; }
  const Step& step() const { return *step_; }
  const Loop* loop() const { return loop_; }
  size_t iteration() const { return iteration_; }
  size_t bytes() const { return std::min(step_->chunk, step_->bytes - index() * step_->chunk); }

  /// Where this chunk lies in the operand's buffer.
  size_t offset(const Operand& operand) const {
    return operand.offset + (operand.depth == 0 ? index() : index() % operand.depth) * step_->chunk;
  }

  void next() {
    do {
      if (++step_ != last_) continue;
      step_ = first_;
      if (++iteration_ != iterations_) continue;
      if (loop_ != lastLoop_) ++loop_;
      return enterLoop();
    } while (!due());
  }

private:
  size_t index() const { return iteration_ - step_->delay; }
  bool due() const { return index() < step_->chunks; }  // Before the step's delay, the index wraps around.

  /// PlanBuilder leaves no loop empty, and gives each a step without delay.
  void enterLoop() {
    step_ = nullptr;
    if (loop_ == lastLoop_) return;
    step_ = first_ = loop_->steps.data();
    last_ = first_ + loop_->steps.size();
    iteration_ = 0;
    iterations_ = loop_->iterations;
    while (!due()) ++step_;
  }

  const Loop* loop_ = nullptr;
  const Loop* lastLoop_ = nullptr;
  const Step* first_ = nullptr;
  const Step* last_ = nullptr;
  const Step* step_ = nullptr;
  size_t iteration_ = 0;
  size_t iterations_ = 0;
};

}  // namespace hetccl
