#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/types.hpp"
#include "topology/topology.hpp"

namespace hetccl {

enum class Collective : uint8_t {
  allReduce,
  reduce,
  broadcast,
  reduceScatter,
  allGather,
  reduceScatterV,
  allGatherV,
  gather,
  scatter,
  alltoAll,
  alltoAllV,
  barrier,
  sendReceive,
};

inline constexpr std::array<std::string_view, 13> collectiveNames = {
    "allreduce", "reduce",  "broadcast", "reducescatter", "allgather", "reducescatterv", "allgatherv",
    "gather",    "scatter", "alltoall",  "alltoallv",     "barrier",   "sendrecv"};

/// What the two ends of a message must agree on. Every message carries it, so it is packed into two words.
class Signature {
public:
  Signature() = default;
  Signature(Collective collective, size_t count, hetcclDataType_t type, hetcclRedOp_t op = hetcclSum, Rank root = 0)
      : size_(count << 16 | static_cast<uint64_t>(root)),
        call_(static_cast<uint64_t>(collective) | static_cast<uint64_t>(type) << 8 | static_cast<uint64_t>(op) << 16) {}

  /// The same call as the `sequence`th of the communicator's collectives, or of one peer's sends.
  Signature numbered(uint32_t sequence) const { return {size_, (call_ & 0xffffffff) | uint64_t{sequence} << 32}; }
  Signature withCount(size_t count) const { return {count << 16 | (size_ & 0xffff), call_}; }

  Collective collective() const { return static_cast<Collective>(call_ & 0xff); }
  hetcclDataType_t type() const { return static_cast<hetcclDataType_t>(typeByte()); }
  hetcclRedOp_t op() const { return static_cast<hetcclRedOp_t>(opByte()); }
  uint32_t sequence() const { return static_cast<uint32_t>(call_ >> 32); }
  /// A peer's may be no enumerator at all.
  uint8_t typeByte() const { return call_ >> 8 & 0xff; }
  uint8_t opByte() const { return call_ >> 16 & 0xff; }
  size_t count() const { return size_ >> 16; }
  Rank root() const { return static_cast<Rank>(size_ & 0xffff); }

  bool reduces() const {
    using enum Collective;
    const Collective kind = collective();
    return kind == allReduce || kind == reduce || kind == reduceScatter || kind == reduceScatterV;
  }

  size_t hash() const { return std::rotl((size_ ^ call_ << 40) * 0x9e3779b97f4a7c15, 16); }
  bool operator==(const Signature&) const = default;

  /// Such as "allreduce #41".
  std::string name() const;

private:
  Signature(uint64_t size, uint64_t call) : size_(size), call_(call) {}

  uint64_t size_ = 0;
  uint64_t call_ = 0;
};

/// Names the first field in which a peer's signature, which may hold any bits, differs from ours.
class Mismatch : public Error {
public:
  Mismatch(std::string_view self, Signature ours, std::string peer, Signature theirs);

  const std::string peer;
  const Signature theirs;
};

inline Mismatch mismatch(const Topology& topology, Rank self, Signature ours, Rank peer, Signature theirs) {
  return {topology.describe(self), ours, topology.describe(peer), theirs};
}

}  // namespace hetccl
