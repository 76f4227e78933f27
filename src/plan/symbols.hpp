#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/types.hpp"

namespace hetccl {

/// Bytes that stand for a reduction of consecutive input bytes of some ranks. Sets and orders are 64-bit fingerprints.
struct Run {
  size_t bytes = 0;
  size_t source = 0;      ///< Where the first byte lies in each contributor's input.
  int contributions = 0;  ///< 0: never written.
  uint64_t contributors = 0;
  uint64_t recipe = 0;  ///< The order of the additions, and whose code made them. Equal recipes give equal bits.
  bool finished = false;

  static Run ofInput(Rank rank, size_t source, size_t bytes);
  bool operator==(const Run&) const = default;
};

/// Neighbours that continue each other are always joined.
using Symbols = std::vector<Run>;

/// Throws unless the operands are the same elements, and unfinished. `site` tells apart code that may round
/// differently.
Run reduceRuns(std::span<const Symbols> operands, uint64_t site);

class SymbolicMemory {
public:
  Symbols read(size_t address, size_t bytes) const;
  void write(size_t address, const Symbols& symbols);

private:
  void splitAt(size_t address);

  std::map<size_t, Run> runs_;
};

}  // namespace hetccl
