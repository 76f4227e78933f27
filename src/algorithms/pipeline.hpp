#pragma once

#include <memory>
#include <unordered_map>

#include "algorithms/algorithm.hpp"

namespace hetccl {

/// What some flows ask of the rings, pools and scratch memory of all ranks.
class Load {
public:
  struct Use {
    size_t bytes = 0;
    size_t messages = 0;
  };

  explicit Load(const Job& job) : job_(job) {}

  /// A reply takes a message of its ring, but none of its bytes.
  void transfer(Rank from, Rank to, size_t bytes, bool isReply = false);
  void scratch(Rank rank, size_t bytes) { add(scratch_[rank], bytes, busiestScratch); }

  Use busiestRing;
  Use busiestPool;
  Use busiestScratch;

private:
  static void add(Use& use, size_t bytes, Use& busiest);

  const Job& job_;
  std::unordered_map<uint64_t, Use> rings_;
  std::unordered_map<Rank, Use> sent_, received_, scratch_;
};

/// Takes one rank's steps for one flow.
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
  virtual size_t bytes(size_t flow) const = 0;
  /// Adds every transfer of the flow, on all ranks, and returns the number of hops in its longest chain.
  virtual int measure(size_t flow, Load& load) const = 0;
  /// In rising order.
  virtual std::vector<size_t> passing(Rank rank) const = 0;
  virtual void emit(size_t flow, Rank self, FlowSteps& steps) const = 0;
};

/// Runs flows side by side, chunk by chunk, with each hop one chunk behind the hop before, so that all hops overlap.
/// It finds the chunks with which all that is under way fits the staging memory of the busiest rank. Where one chunk of
/// every flow is too much, the flows take turns in batches.
class Pipeline {
public:
  Pipeline(const Job& job, std::shared_ptr<const Flows> flows);

  void addTo(PlanBuilder& plan, Rank self) const;
  bool singleBatch() const { return rounds_.size() == 1; }

private:
  /// The number of chunks for each flow of a batch, or 0 if no number will do.
  size_t roundsFor(const Job& job, size_t batch, size_t batches) const;

  std::shared_ptr<const Flows> flows_;
  size_t skew_;
  std::vector<size_t> rounds_;  ///< By batch. Flow f is in batch f modulo their number, which spreads each evenly.
};

}  // namespace hetccl
