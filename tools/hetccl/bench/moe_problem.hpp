#pragma once

#include "bench/moe.hpp"
#include "bench/routing.hpp"

namespace hetccl::bench {

using Halves = std::vector<uint16_t>;

/// One rank's inputs and right results. Its numbers are so small that bfloat16 holds every sum exactly.
class MoeProblem {
public:
  /// The routing must outlive it.
  MoeProblem(const MoeOptions& options, const Routing& routing, int rank);

  /// This rank's tokens, of `width` values each. `combined`: as a weighted combine returns them.
  Halves tokens(size_t width, bool combined) const;
  /// What a dispatch brings to this rank's experts. Unused rows are zero.
  Halves rows(size_t width) const;

  int experts;
  std::vector<float> weights;

private:
  struct Origin {
    int rank;
    size_t token;
  };

  void append(Halves& values, const Origin& origin, size_t width, float factor) const;

  const Routing& routing_;
  int rank_;
  std::vector<Origin> origins_;  ///< By row.
};

}  // namespace hetccl::bench
