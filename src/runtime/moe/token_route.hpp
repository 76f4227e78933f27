#pragma once

#include "runtime/moe/experts.hpp"

namespace hetccl {

/// Where one batch of every rank's tokens goes. Each rank learns all choices, so no row needs a header.
class TokenRoute {
public:
  /// Collective.
  TokenRoute(std::shared_ptr<Experts> experts, const int32_t* choices, const float* weights, size_t tokens,
             hetcclStream_t stream);

  const Experts& experts() const { return *experts_; }
  size_t tokens() const { return tokens_; }
  hetcclMoeRouteInfo_t info() const { return {rows_, schedule().crossings}; }

  void describe(int32_t* counts, float* weights, int32_t* choices, hetcclStream_t stream) const;
  void dispatch(const void* tokens, void* rows, size_t rowBytes, hetcclStream_t stream) const;
  void combine(const void* rows, void* tokens, size_t hidden, hetcclDataType_t type, bool weighted,
               hetcclStream_t stream) const;

private:
  /// The user's side of a dispatch or a combine. `shape` has what all of its fans have in common.
  struct Pass {
    void* tokens;
    void* rows;
    hetcclFan shape;
    hetcclStream_t stream;
  };

  void routeOnDevice(const int32_t* choices, const float* weights, hetcclStream_t stream);
  void routeOnHost(const int32_t* choices, const float* weights, hetcclStream_t stream);
  std::vector<size_t> gatherTokenCounts(hetcclStream_t stream) const;
  /// Fills in the places and the counts of `hostTables_`.
  void sortOnHost(const std::vector<int32_t>& keys, const std::vector<size_t>& firstTokens);

  const TokenSchedule& schedule() const { return experts_->fixed() ? experts_->fixedSchedule : exactSchedule_; }
  void moveOwn(const Pass& pass, size_t round) const;
  void moveRelayed(const Pass& pass, size_t round) const;
  void moveKept(const Pass& pass, size_t round, bool weighted) const;
  void exchange(const Pass& pass, size_t round) const;

  /// The parts of the tables. Each but the last has a word for each choice of every rank's tokens.
  enum Part : size_t { placePart, weightPart, choicePart, countPart };
  int32_t* part(Part which) const { return tables_ + which * entries_; }

  std::shared_ptr<Experts> experts_;
  size_t tokens_;
  size_t entries_ = 0;
  size_t rows_ = 0;
  TokenSchedule exactSchedule_;
  std::vector<int32_t> hostTables_;
  Device::Memory deviceTables_;
  Device::Memory deviceWords_;
  int32_t* tables_ = nullptr;       ///< Where the mover wants them.
  const int32_t* words_ = nullptr;  ///< The schedule's, likewise.
};

}  // namespace hetccl
