#include "check/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <span>

namespace hetccl::checking {
namespace {

using Random = std::mt19937_64;

/// The functions below fill a column with each rank's value, and return its reduction.
using Column = std::span<Bits>;

/// Integers that wrap, from the whole range. Odd factors keep a product from becoming zero.
Bits wrappingColumn(hetcclDataType_t type, hetcclRedOp_t op, Column column, Random& random) {
  Bits result = op == hetcclProd ? 1 : 0;
  for (size_t rank = 0; rank < column.size(); ++rank) {
    const Bits value = column[rank] = truncate(type, random() | (op == hetcclProd ? 1 : 0));
    const Bits factor = op == preMulSum ? Pattern::scalar(type, static_cast<Rank>(rank)) : 1;
    result = op == hetcclProd ? result * value : result + factor * value;
  }
  return truncate(type, result);
}

/// Whole numbers so small that every partial sum is exact. If the type is too narrow for that, some ranks give zero.
Bits sumColumn(hetcclDataType_t type, hetcclRedOp_t op, Column column, Random& random) {
  const auto ranks = static_cast<int64_t>(column.size());
  const int64_t budget = (int64_t{1} << (std::min(precision(type), 53) - (op == preMulSum))) - !isFloat(type);
  const int64_t largest = std::max<int64_t>(budget / ranks, 1);
  std::uniform_int_distribution<int64_t> values(isUnsigned(type) ? 0 : -largest, largest);
  const auto first = static_cast<int64_t>(random() % ranks);
  long double sum = 0;
  for (Rank rank = 0; rank < ranks; ++rank) {
    const int64_t value = (first + rank) % ranks < budget ? values(random) : 0;
    column[rank] = toBits(type, value);
    sum += value * (op == preMulSum ? toNumber(type, Pattern::scalar(type, rank)) : 1);
  }
  // A quotient that is rounded to 64 bits and then to 53 can be off by one.
  if (op == hetcclAvg && type == hetcclFloat64) return toBits(type, static_cast<double>(sum) / ranks);
  return toBits(type, op == hetcclAvg ? sum / ranks : sum);
}

/// One three, five halves or twos, and otherwise ones, with any signs: every partial product fits every float type.
Bits productColumn(hetcclDataType_t type, Column column, Random& random) {
  const size_t first = random() % column.size();
  long double product = 1;
  for (size_t rank = 0; rank < column.size(); ++rank) {
    const size_t place = (first + rank) % column.size();
    const double magnitude = place == 0 ? 3 : place > 5 ? 1 : random() % 2 ? 2 : 0.5;
    const double value = random() % 2 ? magnitude : -magnitude;
    column[rank] = toBits(type, value);
    product *= value;
  }
  return toBits(type, product);
}

/// Floats stay clear of NaN, zero and subnormals, on which vendors' libraries differ.
Bits extremeColumn(hetcclDataType_t type, hetcclRedOp_t op, Column column, Random& random) {
  std::uniform_real_distribution<double> magnitudes(1, 200);
  for (Bits& value : column) {
    value = isFloat(type) ? toBits(type, magnitudes(random) * (random() % 2 ? 1 : -0.125)) : truncate(type, random());
  }
  const auto less = [type](Bits a, Bits b) { return toNumber(type, a) < toNumber(type, b); };
  return op == hetcclMax ? *std::max_element(column.begin(), column.end(), less)
                         : *std::min_element(column.begin(), column.end(), less);
}

Bits fillColumn(const Call& call, Column column, Random& random) {
  const hetcclDataType_t type = call.type;
  if (!infoOf(call.kind).reduces) return wrappingColumn(type, hetcclSum, column, random);  // Any bits, even NaN's.
  if (call.op == hetcclMax || call.op == hetcclMin) return extremeColumn(type, call.op, column, random);
  if (!isFloat(type) && call.op != hetcclAvg) return wrappingColumn(type, call.op, column, random);
  return call.op == hetcclProd ? productColumn(type, column, random) : sumColumn(type, call.op, column, random);
}

}  // namespace

Pattern::Pattern(const Call& call, int ranks, uint64_t seed) : type_(call.type), table_((ranks + 1) * columns) {
  Random random(seed);
  seed_ = random();
  std::vector<Bits> column(ranks);
  for (size_t index = 0; index < columns; ++index) {
    table_[index] = fillColumn(call, column, random);
    for (Rank rank = 0; rank < ranks; ++rank) table_[(rank - allRanks) * columns + index] = column[rank];
  }
}

Bits Pattern::scalar(hetcclDataType_t type, Rank rank) {
  return isFloat(type) ? toBits(type, 2 - rank % 2) : truncate(type, 2 * rank + 3);
}

template <class Visit>
void Pattern::forEach(const Segment& segment, Visit visit) const {
  const auto visitAs = [&]<class Element>(Element) {
    constexpr uint64_t golden = 0x9e3779b97f4a7c15;
    const Bits* row = rowOf(segment.source);
    uint64_t state = seed_ + segment.sourceOffset * golden;
    for (size_t index = segment.offset, end = index + segment.count; index < end; ++index, state += golden) {
      visit(index * sizeof(Element), static_cast<Element>(row[(state ^ (state >> 32)) * golden >> (64 - columnBits)]));
    }
  };
  switch (sizeOf(type_)) {
    case 1: return visitAs(uint8_t{});
    case 2: return visitAs(uint16_t{});
    case 4: return visitAs(uint32_t{});
    default: return visitAs(uint64_t{});
  }
}

void Pattern::write(const Segment& segment, std::byte* buffer) const {
  forEach(segment, [buffer](size_t offset, auto value) { std::memcpy(buffer + offset, &value, sizeof value); });
}

size_t Pattern::countWrong(const Part& part, const std::byte* output, bool vendorAverage) const {
  // sumColumn keeps partial averages below 2^precision / ranks, so all of their roundings add up to less than 2.
  const bool rounded = vendorAverage && infoOf(part.call.kind).reduces && part.call.op == hetcclAvg && isFloat(type_);
  size_t wrong = 0;
  for (const Segment& segment : part.result) {
    forEach(segment, [&](size_t offset, auto expected) {
      decltype(expected) found;
      std::memcpy(&found, output + offset, sizeof found);
      if (found != expected) [[unlikely]] {
        wrong += !(rounded && std::fabs(toNumber(type_, found) - toNumber(type_, expected)) < 2);
      }
    });
  }
  return wrong;
}

}  // namespace hetccl::checking
