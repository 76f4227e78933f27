#pragma once

#include <atomic>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "base/backoff.hpp"

namespace hetccl::pytorch {

/// How many collectives each rank of one machine has reached, in memory that they share. Once all have reached a call,
/// it is safe to block in it. A rank that has not joined, or cannot get at the memory, is never waited for.
class Arrivals {
public:
  Arrivals(c10d::Store& store, int rank, int size);

  /// Call it before the first collective.
  void join();
  void reach(size_t collectives);
  /// Whether every rank gets as far as this one in time.
  bool allFollow(Clock::duration patience) const;

private:
  struct alignas(64) Line {
    uint64_t value;
  };
  struct Detach {
    void operator()(Line* lines) const;
  };

  void attach();
  /// Zero until the rank has joined. It orders nothing: the library does that.
  std::atomic_ref<uint64_t> countOf(int rank) const { return std::atomic_ref(lines_[1 + rank].value); }

  int rank_;
  int size_;
  int segment_ = -1;
  uint64_t mark_ = 0;
  std::unique_ptr<Line[], Detach> lines_;  ///< The group's mark, then each rank's count.
};

}  // namespace hetccl::pytorch
