#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hetccl::sweep {

/// A table as spreadsheets and scripts save it, without its blank rows and comments.
struct Csv {
  struct Row {
    size_t line;
    std::vector<std::string> cells;  ///< Trimmed.
  };

  explicit Csv(std::string_view text);

  /// The cell with no thousands marks, and a point as its decimal mark. Throws if it can be read in two ways.
  std::string plainNumber(std::string cell) const;

  char separator;
  std::vector<Row> rows;
};

}  // namespace hetccl::sweep
