#pragma once

#include <hetccl/hetccl.hpp>

#include "base/mapping.hpp"

namespace hetccl::contest {

/// A cache line that ranks 0 and 1 hand back and forth: the quickest way for one core to tell another anything.
class HandOff {
public:
  explicit HandOff(const Communicator& referee);

  /// So many one-way trips.
  void pass(int trips);

private:
  int rank_;
  Mapping line_;
  uint64_t trips_ = 0;
};

}  // namespace hetccl::contest
