#pragma once

#include <algorithm>
#include <vector>

#include "plan/signature.hpp"

namespace hetccl {

/// A part of a buffer, in bytes.
struct Extent {
  size_t offset = 0;
  size_t bytes = 0;

  size_t end() const { return offset + bytes; }
  bool operator==(const Extent&) const = default;
};

/// A collective call, as far as its plans depend on it.
struct Call {
  Signature signature;
  /// For reduceScatterV and allGatherV: each rank's share of the whole.
  std::vector<Extent> shares;
  /// For alltoAllV: this rank's blocks, by peer.
  std::vector<Extent> sends;
  std::vector<Extent> receives;
  /// For a relayed alltoAllV: the bytes from rank i to rank j are at [i * ranks + j].
  std::vector<size_t> matrix;

  Collective collective() const { return signature.collective(); }
  Rank root() const { return signature.root(); }
  /// Of the count that was passed: the whole for allReduce, reduce and broadcast, else one rank's block.
  size_t bytes() const { return signature.count() * sizeOf(signature.type()); }
  bool reduces() const { return signature.reduces(); }
  /// Whether the signature says all.
  bool even() const { return shares.empty() && sends.empty(); }

  /// The rank's block in a buffer that has one for each.
  Extent share(Rank rank) const { return shares.empty() ? Extent{rank * bytes(), bytes()} : shares[rank]; }
  Extent sendBlock(Rank to) const { return sends.empty() ? share(to) : sends[to]; }
  Extent receiveBlock(Rank from) const { return receives.empty() ? share(from) : receives[from]; }

  /// For an alltoAllV it needs the matrix.
  size_t bytesBetween(Rank from, Rank to, size_t size) const {
    return matrix.empty() ? bytes() : matrix[from * size + to];
  }

  bool operator==(const Call&) const = default;
};

/// The buffers that a rank passes to a call.
struct Buffers {
  static constexpr ptrdiff_t neverInPlace = PTRDIFF_MAX / 2;

  size_t inputBytes = 0;
  size_t outputBytes = 0;
  /// In place, the output starts this far behind the input's start; before it, if negative.
  ptrdiff_t inPlaceShift = 0;

  bool overlap(const void* input, const void* output) const {
    const auto in = reinterpret_cast<size_t>(input);
    const auto out = reinterpret_cast<size_t>(output);
    return std::max(in, out) < std::min(in + inputBytes, out + outputBytes);
  }
  bool inPlace(const void* input, const void* output) const {
    return reinterpret_cast<size_t>(output) == reinterpret_cast<size_t>(input) + inPlaceShift;
  }
  bool accept(const void* input, const void* output) const {
    return (input != nullptr || inputBytes == 0) && (output != nullptr || outputBytes == 0) &&
           (!overlap(input, output) || inPlace(input, output));
  }
};

inline Buffers buffersOf(const Call& call, Rank rank, int size) {
  const auto whole = [&] { return call.share(size - 1).end(); };
  const auto shift = [&] { return static_cast<ptrdiff_t>(call.share(rank).offset); };
  const bool root = rank == call.root();
  switch (call.collective()) {
    case Collective::reduce: return {call.bytes(), root ? call.bytes() : 0};
    case Collective::broadcast: return {root ? call.bytes() : 0, call.bytes()};
    case Collective::reduceScatter:
    case Collective::reduceScatterV: return {whole(), call.share(rank).bytes, shift()};
    case Collective::allGather:
    case Collective::allGatherV: return {call.share(rank).bytes, whole(), -shift()};
    case Collective::gather: return {call.bytes(), root ? whole() : 0, -shift()};
    case Collective::scatter: return {root ? whole() : 0, call.bytes(), shift()};
    case Collective::alltoAll: return {whole(), whole(), Buffers::neverInPlace};
    case Collective::alltoAllV: {
      const auto reach = [](const std::vector<Extent>& blocks) {
        size_t end = 0;
        for (const Extent& block : blocks) end = std::max(end, block.bytes > 0 ? block.end() : 0);
        return end;
      };
      return {reach(call.sends), reach(call.receives)};
    }
    default: return {call.bytes(), call.bytes()};
  }
}

}  // namespace hetccl
