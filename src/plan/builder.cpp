#include "plan/builder.hpp"

#include <algorithm>

namespace hetccl {

PlanBuilder& PlanBuilder::phase() {
  loopOpen_ = false;
  return *this;
}

PlanBuilder& PlanBuilder::add(Step step) {
  if (step.chunk == 0) step.chunk = chunk_;
  step.countChunks();
  plan_.usesNative |= step.native.has_value();
  if (!loopOpen_) plan_.loops.emplace_back();
  loopOpen_ = true;
  plan_.loops.back().steps.push_back(std::move(step));
  return *this;
}

PlanBuilder& PlanBuilder::copy(Operand from, Operand to, size_t bytes) {
  return add({.inputs = {from}, .outputs = {to}, .bytes = bytes});
}

Operand PlanBuilder::scratch(size_t bytes) {
  const Operand region{.place = Place::scratch, .offset = scratchUsed_};
  scratchUsed_ += roundUp(bytes, cacheLine);
  plan_.scratchBytes = std::max(plan_.scratchBytes, scratchUsed_);
  return region;
}

Operand PlanBuilder::scratch(size_t chunk, size_t depth) {
  Operand region = scratch(chunk * depth);
  region.depth = static_cast<uint16_t>(depth);
  return region;
}

Plan PlanBuilder::build() && {
  for (Loop& loop : plan_.loops) {
    const size_t idle = std::ranges::min_element(loop.steps, {}, &Step::delay)->delay;
    for (Step& step : loop.steps) {
      step.delay -= idle;
      loop.iterations = std::max(loop.iterations, step.delay + step.chunks);
    }
  }
  return std::move(plan_);
}

}  // namespace hetccl
