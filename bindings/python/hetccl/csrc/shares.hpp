#pragma once

#include <numeric>

#include "operation.hpp"
#include "types.hpp"

namespace hetccl::pytorch {

using Counts = std::vector<size_t>;

/// One side of an AlltoAllv.
struct Shares {
  /// Shares of so many elements each, end to end.
  Shares(const Tensor& dense, Counts elements) : buffer(dense), counts(std::move(elements)), offsets(counts.size()) {
    for (size_t& count : counts) count *= buffer.perElement;
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), size_t{0});
  }

  Buffer buffer;
  Counts counts;
  Counts offsets;
};

inline void addAlltoAllv(Operation& operation, Shares from, Shares to) {
  operation.call([from = std::move(from), to = std::move(to)](hetcclComm_t comm, hetcclStream_t stream) {
    return hetcclAlltoAllv(from.buffer.data, from.counts.data(), from.offsets.data(), to.buffer.data, to.counts.data(),
                           to.offsets.data(), from.buffer.type, comm, stream);
  });
}

}  // namespace hetccl::pytorch
