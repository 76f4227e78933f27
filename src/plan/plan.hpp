#pragma once

#include <hetccl/plugin.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/types.hpp"

namespace hetccl {

enum class Place : uint8_t { input, output, scratch, peer };

/// Where a step reads or writes: a region of this rank's memory, or a slot of the channel from or to a peer.
struct Operand {
  Place place = Place::input;
  uint16_t depth = 0;  ///< Above 0: the region is a ring of this many chunks.
  Rank peer = 0;
  size_t offset = 0;  ///< Of the first chunk, in bytes.

  bool local() const { return place != Place::peer; }
};

inline Operand input(size_t offset = 0) { return {.place = Place::input, .offset = offset}; }
inline Operand output(size_t offset = 0) { return {.place = Place::output, .offset = offset}; }
inline Operand peer(Rank rank) { return {.place = Place::peer, .peer = rank}; }

/// A call of the vendor's library.
struct NativeCall {
  hetcclNativeKind kind;
  int communicator = 0;  ///< Its index in Job::nativeCommunicators.
  int peer = 0;          ///< The root or the peer, as a rank of that communicator.
  int batch = 0;         ///< Neighbouring calls of one batch are independent, and are issued as one group.
  bool averages = false;
};

/// Every output gets the reduction of the inputs, in their order. A send, a receive, a copy and any fusion of them
/// with a reduction are all of this form. A step repeats, chunk by chunk, so a plan does not grow with its message.
/// A step of no bytes runs once, and carries only the call's signature.
struct Step {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;  ///< A local one comes first.
  size_t bytes = 0;
  size_t chunk = 0;
  size_t delay = 0;       ///< The iteration of its loop in which it moves its first chunk.
  bool finishes = false;  ///< It makes a reduction's final value, so an average is divided here.
  std::optional<NativeCall> native;
  std::optional<size_t> signedCount;  ///< The count in its messages' signature, where each pair has its own.

  size_t chunks = 1;  ///< Set by PlanBuilder.

  void countChunks() { chunks = std::max<size_t>(1, divideUp(bytes, chunk)); }
  bool sends() const { return !outputs.empty() && !outputs.back().local(); }
  bool receives() const {
    for (const Operand& operand : inputs) {
      if (!operand.local()) return true;
    }
    return false;
  }
};

/// In each iteration every step that has a chunk due moves it. That is the plan's serial order.
struct Loop {
  std::vector<Step> steps;
  size_t iterations = 0;
};

/// Set if, from loop `firstLoop` on, no two steps share a channel or memory that either writes. A host then runs each
/// at its own pace, starting them in their order, and a slow peer holds up nobody else.
struct Concurrency {
  int window = 0;       ///< At most this many sends, and as many receives, are under way.
  bool phased = false;  ///< A loop's steps start only when those of the loop before have ended.
  size_t firstLoop = 0;
};

/// What one rank does for one call. Each byte of the output is written once, with its final value, so the network may
/// deliver into it early and send out of it late.
struct Plan {
  std::vector<Loop> loops;
  size_t scratchBytes = 0;
  std::optional<Concurrency> concurrency;
  bool strict = false;        ///< Its network transfers wait for the receiver's paced grants, with no eager start.
  bool rereadsInput = false;  ///< In place, its input may be overwritten while a send of it is still under way.
  bool bindsCounts = false;   ///< Each step moves one block of an alltoAllV, and would serve for any other counts.
  bool usesNative = false;    ///< Set by PlanBuilder.
};

}  // namespace hetccl
