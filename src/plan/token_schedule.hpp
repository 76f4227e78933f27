#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "plan/job.hpp"

namespace hetccl {

/// How one rank moves tokens to the ranks of their experts. A token goes straight to the ranks of its own host. To
/// another host it goes once, to the rank in the same seat, which hands it on in the next round. A combine runs the
/// rounds backwards, with a sum for each copy.
struct TokenSchedule {
  /// Ties each of `count` rows to `width` rows of the send buffer, or to -1.
  struct Fan {
    size_t count = 0;
    size_t table = 0;  ///< Its place in `words`.
    int width = 0;
  };

  /// Rows of a buffer.
  struct Block {
    size_t first = 0;
    size_t count = 0;
  };

  /// One all-to-all. The receive buffer has first the rows for this rank's experts, then those to hand on.
  struct Round {
    std::vector<Block> sends;  ///< By peer.
    std::vector<Block> receives;
    size_t firstToken = 0;
    Fan own;           ///< From this rank's tokens.
    Fan relayed;       ///< From the rows that the round before received to hand on.
    size_t kept = 0;   ///< The rows for this rank's experts ...
    size_t lines = 0;  ///< ... and where `words` has their tokens' numbers. Tokens are numbered rank by rank.
  };

  std::vector<Round> rounds;
  std::vector<int32_t> words;
  size_t crossings = 0;
};

/// The most rows that either buffer of any rank holds, for each token of a round.
size_t rowsPerToken(const Job& job);

/// Sets the flag of each rank to which the token of that number must go.
using Destinations = std::function<void(size_t token, std::vector<char>& wanted)>;

/// Rank r has the tokens from firstTokens[r] to firstTokens[r + 1], and each round starts `chunk` of every rank's.
TokenSchedule scheduleTokens(const Job& job, Rank self, const std::vector<size_t>& firstTokens, size_t chunk,
                             const Destinations& destinations);

}  // namespace hetccl
