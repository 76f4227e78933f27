#include "algorithms/chunks.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace hetccl {
namespace {

/// Between host ranks, TCP streams a chunk out of one user's buffer and into another's. If that is its only hop, a cut
/// overlaps nothing, and costs a system call and a short packet.
size_t smallestChunk(const Job& job, size_t hops) {
  const Topology& topology = job.topology();
  const auto hasRdma = [](const Nic& nic) { return !nic.rdmaPort.empty(); };
  const bool streamed =
      hops == 1 && job.networked() && job.uniformArithmetic() && std::ranges::none_of(topology.hosts[0].nics, hasRdma);
  return streamed ? streamedChunk(job) : job.chunkOverhead();
}

}  // namespace

size_t chunkFor(const Job& job, size_t bytes, size_t hops, size_t limit) {
  const auto balanced = static_cast<size_t>(
      std::sqrt(static_cast<double>(bytes) * static_cast<double>(job.chunkOverhead()) / static_cast<double>(hops)));
  const size_t most =
      std::max(cacheLine, roundDown(std::min(std::max(balanced, smallestChunk(job, hops)), limit), cacheLine));
  const size_t chunks = std::max<size_t>(1, divideUp(bytes, most));
  return std::max(cacheLine, roundUp(divideUp(bytes, chunks), cacheLine));
}

size_t chunkLimit(const Job& job, size_t peers) {
  const Staging& staging = job.staging();
  size_t limit = staging.chunk;
  if (staging.ring > 0) limit = std::min(limit, staging.ring / 4);
  if (staging.pool > 0) limit = std::min(limit, staging.pool / (2 * peers + 2));
  if (limit < cacheLine) throw Error(hetcclInvalidUsage, "HETCCL_BUFFER_SIZE is too small for {} peers at once", peers);
  return roundDown(limit, cacheLine);
}

}  // namespace hetccl
