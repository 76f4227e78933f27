#pragma once

#include <string>
#include <vector>

namespace hetccl::sweep {

/// Recorded traffic: the bytes from rank i to rank j are at [i * ranks + j].
struct Matrix {
  int ranks = 0;
  std::vector<size_t> bytes;
};

/// Reads CSV as spreadsheets and scripts save it, with a row for each sender. Throws an error that names the line.
Matrix loadMatrix(const std::string& path);

}  // namespace hetccl::sweep
