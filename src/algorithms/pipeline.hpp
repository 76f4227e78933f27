#pragma once

#include <memory>
#include <span>

#include "algorithms/load.hpp"
#include "plan/builder.hpp"

namespace hetccl {

/// Takes one rank's steps for one flow, and gives them their chunk.
class FlowSteps {
public:
  /// `time` orders the steps. What one sends at time t, its peer must take at time t + 1: then both ends of every
  /// channel see its messages in the same order. Steps of one time run in the order of their `turn`.
  virtual void add(int time, int turn, Step step) = 0;
  /// Memory for a value on its way to a step at most one time later.
  virtual Operand scratch() = 0;

protected:
  ~FlowSteps() = default;
};

/// Independent pieces of a call's data, each of which travels its own way over several hops.
class Flows {
public:
  virtual ~Flows() = default;
  virtual size_t count() const = 0;
  /// No step of the flow moves more.
  virtual size_t bytes(size_t flow) const = 0;
  /// At least what these flows ask together. Every rank calls it on all flows, so its time must not grow with the
  /// number of flows times the number of ranks.
  virtual Load measure(std::span<const size_t> flows) const = 0;
  /// Adds the rank's steps, if it has any in this flow.
  virtual void emit(size_t flow, Rank self, FlowSteps& steps) const = 0;
};

/// Runs flows side by side, chunk by chunk, with each hop one chunk behind the hop before, so that all hops overlap.
/// It finds the chunks with which all that is under way fits the staging memory of the busiest rank. Where one chunk of
/// every flow is too much, the flows take turns in batches.
class Pipeline {
public:
  Pipeline(const Job& job, std::shared_ptr<const Flows> flows);

  void addTo(PlanBuilder& plan, Rank self) const;

private:
  struct Batch {
    std::vector<size_t> flows;
    size_t rounds = 0;  ///< The chunks of each flow.
  };

  /// Deals the flows to `count` batches in turn. False if one of those is too much for the staging memory.
  bool deal(const Job& job, size_t count);

  std::shared_ptr<const Flows> flows_;
  size_t skew_;
  std::vector<Batch> batches_;
};

}  // namespace hetccl
