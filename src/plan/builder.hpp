#pragma once

#include "plan/plan.hpp"

namespace hetccl {

/// Collects one rank's steps. Those that it adds itself move `chunk` bytes at a time.
class PlanBuilder {
public:
  explicit PlanBuilder(size_t chunk = cacheLine) : chunk_(chunk) {}

  /// Starts a new loop, unless the current one is empty.
  PlanBuilder& phase();
  PlanBuilder& add(Step step);

  PlanBuilder& copy(Operand from, Operand to, size_t bytes);
  PlanBuilder& send(Rank to, Operand from, size_t bytes) { return copy(from, peer(to), bytes); }
  PlanBuilder& receive(Rank from, Operand to, size_t bytes) { return copy(peer(from), to, bytes); }
  PlanBuilder& signal(Rank to) { return add({.outputs = {peer(to)}}); }
  PlanBuilder& await(Rank from) { return add({.inputs = {peer(from)}}); }
  /// What the rank does after it comes after all that its stream has done before.
  PlanBuilder& fence() { return add({}); }

  /// Reserves scratch memory until the end of the plan, or until releaseScratch.
  Operand scratch(size_t bytes);
  /// A ring of `depth` chunks.
  Operand scratch(size_t chunk, size_t depth);
  void releaseScratch() { scratchUsed_ = 0; }

  /// For the settings of the plan as a whole.
  Plan* operator->() { return &plan_; }

  Plan build() &&;

private:
  Plan plan_;
  size_t chunk_;
  size_t scratchUsed_ = 0;
  bool loopOpen_ = false;
};

}  // namespace hetccl
