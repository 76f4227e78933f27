#pragma once

#include <atomic>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "plan/signature.hpp"

namespace hetccl {

/// The signatures of one rank's recent collectives. Ranks that only send, or only wait for each other, get no message
/// that shows that they disagree; they find out by comparing ledgers. The thread that drives the engine writes it, and
/// any may read.
class Ledger {
public:
  void enter(Signature call) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(call);
    Entry& entry = entries_[call.sequence() % depth];
    entry[0].store(words[0], std::memory_order_release);
    entry[1].store(words[1], std::memory_order_release);
    last_.store(call.sequence(), std::memory_order_release);
  }

  /// Nothing if the call is yet to come, or long past.
  std::optional<Signature> find(uint32_t sequence) const;

  /// The latest calls, for another rank's `compare`.
  std::string excerpt() const;
  /// Names the first call of the excerpt that this rank made differently.
  std::optional<Error> compare(std::string_view ourName, std::string_view theirName, std::string_view excerpt) const;

private:
  /// More calls than a rank can be ahead of one that it sends to, which the network's eager allowance bounds.
  static constexpr uint32_t depth = 8192;

  /// A reader that sees a new word also sees the `last_` that tells it to discard the entry.
  using Entry = std::array<std::atomic<uint64_t>, 2>;

  std::vector<Entry> entries_ = std::vector<Entry>(depth);
  std::atomic<uint32_t> last_ = 0;  ///< Publishes the entries up to it.
};

}  // namespace hetccl
