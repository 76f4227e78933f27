#pragma once

#include <cstring>
#include <vector>

#include "base/backoff.hpp"
#include "runtime/binding.hpp"
#include "runtime/channels.hpp"

namespace hetccl {

/// The first chunks of a host rank's plan, with all that does not change from call to call worked out. A small call
/// takes as long as a cache line needs to reach another core, and HostExecutor's generality would double that. This
/// does what goes smoothly over shared memory. Whatever is left, a long wait or an error too, HostExecutor takes over.
class FlatPlan {
public:
  /// The binding need not have memory.
  void assign(Channels& channels, Traffic traffic, const Binding& binding);

  /// Whether the plan has no more than so many chunks.
  bool endsAfter(size_t chunks) const { return chunks == wholeChunks_; }

  /// Goes on from chunk `done`, polling at most `spins` times more than once. Returns how many are done then.
  [[gnu::always_inline]] size_t run(const Memory& memory, uint32_t sequence, size_t done, int spins) const {
    const Move* move = moves_.data() + done;
    for (const Move* end = moves_.data() + moves_.size(); move != end; ++move, ++done) {
      const Signature signature = move->signature.numbered(sequence);
      if (!(move->sends ? send(*move, memory, signature, spins) : receive(*move, memory, signature, spins))) break;
      staged_->add(move->stagedBytes);
    }
    return done;
  }

private:
  struct Local {
    size_t place = 0;
    size_t offset = 0;

    std::byte* in(const Memory& memory) const { return memory[place] + offset; }
  };

  /// Either `from` goes to the peers, and perhaps to `to`; or what the peers send goes to `to`, reduced with `from`.
  struct Move {
    bool sends = true;
    bool copies = false;  ///< It has bytes, and `to`.
    int ownInput = -1;    ///< If it reduces: the place of `from` among the inputs.
    size_t bytes = 0;
    size_t stagedBytes = 0;
    Signature signature;
    Local from;
    Local to;
    size_t peerCount = 0;
    std::array<ShmChannel*, 8> channels{};
    hetcclWork work{};

    std::span<ShmChannel* const> peers() const { return {channels.data(), peerCount}; }
  };

  static bool flatten(Move& move, const Cursor& cursor, const Binding& binding, ShmChannel* const* shm);

  [[gnu::always_inline]] static bool send(const Move& move, const Memory& memory, Signature signature, int& spins) {
    // Each look at a full ring takes a line from the receiver, which is the slower of the two already.
    constexpr int spinsPerLook = 16;
    const size_t bytes = move.bytes;
    for (ShmChannel* peer : move.peers()) {
      while (!peer->canReserve(signature.sequence(), bytes)) {
        if ((spins -= spinsPerLook) < 0) return false;
        for (int spin = 0; spin < spinsPerLook; ++spin) Backoff::relax();
      }
    }
    const std::byte* from = bytes > 0 ? move.from.in(memory) : nullptr;
    for (ShmChannel* peer : move.peers()) {
      std::byte* slot = peer->reserve(bytes);
      if (bytes > 0) std::memcpy(slot, from, bytes);
      peer->publish(signature, bytes);
    }
    if (move.copies && move.to.in(memory) != from) std::memcpy(move.to.in(memory), from, bytes);
    return true;
  }

  [[gnu::always_inline]] bool receive(const Move& move, const Memory& memory, Signature signature, int& spins) const {
    const size_t bytes = move.bytes;
    for (const ShmChannel* peer : move.peers()) {
      const ShmMessage* message = nullptr;
      while ((message = peer->peek(bytes)) == nullptr) {
        if (--spins < 0) return false;
        Backoff::relax();
      }
      if (message->signature != signature || !peer->holds(*message, bytes)) return false;
    }
    if (move.ownInput >= 0) {
      reduce(move, memory);
    } else {
      const std::byte* slot = move.channels[0]->take(bytes);
      if (move.copies) std::memcpy(move.to.in(memory), slot, bytes);
      move.channels[0]->release();
    }
    return true;
  }

  void reduce(const Move& move, const Memory& memory) const;

  std::vector<Move> moves_;
  size_t wholeChunks_ = SIZE_MAX;
  HostReducer reducer_ = nullptr;
  Counter* staged_ = nullptr;
};

}  // namespace hetccl
