#pragma once

#include <hetccl/hetccl.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.hpp"

namespace hetccl::checking {

enum class Kind {
  allReduce,
  reduce,
  reduceScatter,
  reduceScatterv,
  broadcast,
  allGather,
  allGatherv,
  gather,
  scatter,
  alltoAll,
  alltoAllv,
  barrier,
  sendRecv,  ///< To the next rank and from the previous one, in a group.
  pingPong,  ///< Each even rank sends to the next, which then sends to it.
};

struct KindInfo {
  std::string_view name;
  bool reduces = false;
  bool rooted = false;
  bool inPlace = false;
  bool inShares = false;  ///< Its larger buffer holds a share for each rank.
};

/// By Kind.
inline constexpr std::array<KindInfo, 14> kinds = {{
    {.name = "allreduce", .reduces = true, .inPlace = true},
    {.name = "reduce", .reduces = true, .rooted = true, .inPlace = true},
    {.name = "reducescatter", .reduces = true, .inPlace = true, .inShares = true},
    {.name = "reducescatterv", .reduces = true, .inPlace = true, .inShares = true},
    {.name = "broadcast", .rooted = true, .inPlace = true},
    {.name = "allgather", .inPlace = true, .inShares = true},
    {.name = "allgatherv", .inPlace = true, .inShares = true},
    {.name = "gather", .rooted = true, .inPlace = true, .inShares = true},
    {.name = "scatter", .rooted = true, .inPlace = true, .inShares = true},
    {.name = "alltoall", .inShares = true},
    {.name = "alltoallv", .inShares = true},
    {.name = "barrier"},
    {.name = "sendrecv"},
    {.name = "send"},
}};

constexpr const KindInfo& infoOf(Kind kind) { return kinds[static_cast<size_t>(kind)]; }

/// A call as all ranks make it.
struct Call {
  Kind kind = Kind::allReduce;
  size_t count = 0;  ///< The C interface's count.
  hetcclDataType_t type = hetcclFloat32;
  hetcclRedOp_t op = hetcclSum;  ///< Or preMulSum.
  Rank root = 0;
  std::vector<size_t> counts;  ///< Of an uneven call: one for each rank, or for AlltoAllv each sender's row.
  size_t gap = 0;              ///< Unused elements before each block of AlltoAllv.

  std::string describe() const;
};

/// The call whose larger buffer is nearest to `bytes` from below. Uneven shares are half above and half below the mean.
Call callOfSize(Kind kind, size_t bytes, hetcclDataType_t type, int ranks);

/// Stands for the reduction of all ranks' inputs, where a rank is expected.
inline constexpr Rank allRanks = -1;

/// `count` elements at `offset` of an output, which come from `sourceOffset` of a source's input.
struct Segment {
  size_t offset;
  size_t count;
  Rank source;
  size_t sourceOffset;
};

/// One rank's part in a call: the size of its buffers, what they must hold afterwards, and how to issue it.
struct Part {
  Part(const Call& call, Rank rank, int ranks);

  /// `op` is the call's, or the operator that was made for preMulSum.
  hetcclResult_t issue(const void* input, void* output, hetcclRedOp_t op, hetcclComm_t comm,
                       hetcclStream_t stream) const;

  Call call;
  Rank rank;
  int ranks;
  size_t inputCount = 0;
  size_t outputCount = 0;
  size_t inPlaceInput = 0;  ///< Where the input starts in the one buffer of an in-place call.
  size_t inPlaceOutput = 0;
  std::vector<Segment> result;
  std::vector<size_t> sendCounts, sendOffsets, recvCounts, recvOffsets;  ///< The shares, where the call has them.
};

}  // namespace hetccl::checking
