#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "check/call.hpp"
#include "check/number.hpp"

namespace hetccl::checking {

/// Every rank's input to a call, and their reduction, with no need to communicate.
///
/// A column holds one value for each rank, chosen so that every order of reducing them is exact. A hash of an element's
/// index and the seed picks its column. So data of another rank, offset or seed is seen to be wrong, and the cost for
/// each element does not grow with the ranks.
class Pattern {
public:
  Pattern(const Call& call, int ranks, uint64_t seed);

  /// The rank's factor in a preMulSum.
  static Bits scalar(hetcclDataType_t type, Rank rank);

  /// Writes the segment's elements at their offset in `buffer`.
  void write(const Segment& segment, std::byte* buffer) const;
  void writeInput(const Part& part, std::byte* input) const { write({0, part.inputCount, part.rank, 0}, input); }

  /// The elements of the part's result that `output` gets wrong. Vendors' libraries round an average once for each
  /// rank: `vendorAverage` allows for that.
  size_t countWrong(const Part& part, const std::byte* output, bool vendorAverage = false) const;

private:
  static constexpr int columnBits = 8;
  static constexpr size_t columns = 1 << columnBits;

  const Bits* rowOf(Rank source) const { return &table_[(source - allRanks) * columns]; }
  /// Calls `visit` with each element's offset in bytes and its value, as an unsigned integer of the element's size.
  template <class Visit>
  void forEach(const Segment& segment, Visit visit) const;

  hetcclDataType_t type_;
  uint64_t seed_;
  std::vector<Bits> table_;  ///< The row of allRanks, then each rank's.
};

}  // namespace hetccl::checking
