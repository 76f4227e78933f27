#pragma once

#include "plan/job.hpp"

namespace hetccl {

/// The chunk that best trades the cost of each chunk against the time to fill a pipeline of `hops`, at most `limit`.
size_t chunkFor(const Job& job, size_t bytes, size_t hops, size_t limit);

/// The largest chunk with which a rank can have two messages under way to and from each of `peers` ranks.
size_t chunkLimit(const Job& job, size_t peers);

/// Where cutting overlaps nothing, a chunk of this size spends about 4% of its time on being a chunk.
inline size_t streamedChunk(const Job& job) { return 24 * job.chunkOverhead(); }

}  // namespace hetccl
