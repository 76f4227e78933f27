#pragma once

#include <algorithm>
#include <vector>

#include "base/types.hpp"

namespace hetccl {

/// A buffer that a plan sees as contiguous, but that lies in memory as blocks of evenly spaced rows.
struct Pages {
  /// Rows of one block, or a part of one row.
  struct Run {
    std::byte* first;
    size_t at;  ///< How far into the range that was asked for.
    size_t rows;
    size_t rowBytes;
  };

  std::vector<std::byte*> blocks;
  size_t rows = 1;
  size_t rowStride = 0;
  size_t rowBytes = 0;

  size_t bytes() const { return blocks.size() * rows * rowBytes; }

  template <class Visit>
  void forEachRun(size_t offset, size_t bytes, Visit visit) const {
    for (size_t at = 0; at < bytes;) {
      const size_t row = (offset + at) / rowBytes;
      const size_t skipped = (offset + at) % rowBytes;
      const size_t length = std::min(rowBytes - skipped, bytes - at);
      const size_t count = length < rowBytes ? 1 : std::min(rows - row % rows, (bytes - at) / rowBytes);
      visit(Run{blocks[row / rows] + row % rows * rowStride + skipped, at, count, length});
      at += count * length;
    }
  }

  /// Calls `visit(address, at, bytes)` for each contiguous piece of the range.
  template <class Visit>
  void forEachPiece(size_t offset, size_t bytes, Visit visit) const {
    forEachRun(offset, bytes, [&](const Run& run) {
      for (size_t row = 0; row < run.rows; ++row)
        visit(run.first + row * rowStride, run.at + row * run.rowBytes, run.rowBytes);
    });
  }
};

}  // namespace hetccl
