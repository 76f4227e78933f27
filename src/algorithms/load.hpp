#pragma once

#include <algorithm>
#include <unordered_map>

#include "plan/job.hpp"

namespace hetccl {

/// The most that some flows ask of any one ring, pool and scratch memory of the job.
struct Load {
  struct Use {
    size_t bytes = 0;
    size_t messages = 0;

    Use& operator+=(Use more) { return *this = {bytes + more.bytes, messages + more.messages}; }
    void raiseTo(Use other) { *this = {std::max(bytes, other.bytes), std::max(messages, other.messages)}; }
  };

  Use ring;
  Use pool;  ///< In either direction.
  Use scratch;
  int hops = 1;  ///< In the longest chain.
};

/// Finds a load exactly, by counting every transfer.
class Tally {
public:
  explicit Tally(const Job& job) : job_(job) {}

  void transfer(Rank from, Rank to, size_t bytes) {
    if (job_.sharesMemory(from, to)) {
      load_.ring.raiseTo(rings_[uint64_t{maxRanks} * from + to] += {bytes, 1});
    } else {
      load_.pool.raiseTo(sent_[from] += {bytes, 1});
      load_.pool.raiseTo(received_[to] += {bytes, 1});
    }
  }
  void scratch(Rank rank, size_t bytes) { load_.scratch.raiseTo(scratch_[rank] += {bytes, 1}); }
  void chain(int hops) { load_.hops = std::max(load_.hops, hops); }

  const Load& load() const { return load_; }

private:
  const Job& job_;
  std::unordered_map<uint64_t, Load::Use> rings_;
  std::unordered_map<Rank, Load::Use> sent_, received_, scratch_;
  Load load_;
};

}  // namespace hetccl
