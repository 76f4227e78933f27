#pragma once

#include <deque>
#include <unordered_map>

#include "base/fifo.hpp"
#include "plan/cursor.hpp"
#include "plan/symbols.hpp"
#include "plan/verifier.hpp"

namespace hetccl {

/// Runs plans on symbols, under the worst conditions that the executor allows: every rank in serial order, a send held
/// in its slot until the peer has consumed it, and every call of a vendor's library a meeting of all its ranks.
class Simulation {
public:
  Simulation(const Job& job, std::span<const Call> calls, std::span<const Plan> plans, bool inPlace);

  /// Throws if a step is at fault, or if the ranks wait for each other.
  void run();

  Symbols output(Rank rank, Extent part) const;
  size_t bytesWritten(Rank rank) const { return ranks_[rank].written; }

private:
  /// A ring or a pool, whose slots are freed in order.
  struct Room {
    struct Held {
      size_t message;
      size_t bytes;
    };
    Fifo<Held> held;
    size_t bytes = 0;
    size_t largest = 0;  ///< As much may be lost where it wraps around.
  };

  struct Message {
    size_t number;
    Symbols symbols;
    size_t count;  ///< Of its signature.
  };

  struct State {
    Cursor cursor;
    std::array<size_t, 3> base;  ///< By Place.
    std::array<size_t, 3> limit;
    SymbolicMemory memory;
    size_t written = 0;
    bool queued = false;
    bool meeting = false;  ///< It waits in a call of the vendor's library.
  };

  const Call& callOf(Rank rank) const { return calls_[calls_.size() == 1 ? 0 : rank]; }
  void wake(Rank rank);
  bool step(Rank rank);
  bool hasRoom(Rank rank, const Step& step, size_t bytes);
  void send(Rank rank, const Operand& to, Message message, size_t bytes);
  Message receive(Rank rank, const Operand& from, size_t bytes);
  void free(Rank from, Rank to, size_t message);
  bool nativeStep(Rank rank);
  void meet(const std::vector<Rank>& members);

  size_t address(Rank rank, const Operand& operand, size_t skip, size_t bytes) const;
  Symbols read(Rank rank, const Operand& operand, size_t bytes, size_t skip = 0) const;
  void write(Rank rank, const Operand& operand, const Symbols& symbols, size_t skip = 0);

  static uint64_t pairKey(Rank from, Rank to) { return uint64_t{maxRanks} * from + to; }
  /// All network peers of a rank share one.
  uint64_t roomKey(Rank from, Rank to) const { return pairKey(from, job_.sharesMemory(from, to) ? to : from); }

  const Job& job_;
  std::span<const Call> calls_;
  std::vector<State> ranks_;
  std::deque<Rank> runnable_;
  std::unordered_map<uint64_t, Fifo<Message>> channels_;
  std::unordered_map<uint64_t, Fifo<Symbols>> nativeChannels_;
  std::unordered_map<uint64_t, Room> rooms_;
  std::vector<bool> freed_;      ///< By message.
  std::vector<size_t> present_;  ///< By native communicator: the ranks that wait in its next call.
};

}  // namespace hetccl
