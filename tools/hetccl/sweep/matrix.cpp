#include "sweep/matrix.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>

#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "sweep/csv.hpp"

namespace hetccl::sweep {
namespace {

constexpr size_t largestBlock = size_t{1} << 40;

using Row = Csv::Row;

bool isFigure(const std::string& cell) {
  const size_t start = cell.find_first_not_of("+-.");
  return start != std::string::npos && std::isdigit(static_cast<unsigned char>(cell[start])) != 0;
}

bool isName(const std::string& cell) { return !cell.empty() && cell != "-" && !isFigure(cell); }

/// Names such as "rank 2", "rank 10" are not looked up, so a table that was sorted by them must not pass unnoticed.
void requireRankOrder(std::span<const std::string> names) {
  const auto stem = [](const std::string& name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); };
  const auto number = [&](const std::string& name) { return parseNumber<size_t>(name.substr(stem(name).size())); };
  if (std::ranges::any_of(names, [&](const std::string& name) { return stem(name) != stem(names[0]); })) return;
  const auto late = std::ranges::is_sorted_until(names, {}, number);
  if (late == names.end()) return;
  throw Error(hetcclInvalidArgument, "'{}' comes after '{}', but the ranks must be in order", *late, late[-1]);
}

/// Drops the titles and headers above the first row of figures.
void dropHeaders(std::vector<Row>& rows) {
  const auto first = std::ranges::find_if(rows, [](const Row& row) {
    const auto figures = std::ranges::count_if(row.cells, isFigure);
    return figures > 0 && figures >= std::count_if(row.cells.begin() + 1, row.cells.end(), isName);
  });
  if (first == rows.end()) throw Error(hetcclInvalidArgument, "it has no row of sizes");
  if (first != rows.begin()) requireRankOrder(std::span(first[-1].cells).subspan(1));
  rows.erase(rows.begin(), first);
}

/// Whether they are 0, 1, 2, ... or 1, 2, 3, ...
bool countsUp(std::span<const std::string> cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (parseNumber<size_t>(cells[i]) != i + (cells[0] == "1" ? 1 : 0)) return false;
  }
  return true;
}

/// Drops the empty columns at either side, then a row and a column that name or number the ranks.
void dropMargins(std::vector<Row>& rows) {
  const auto column = [&](bool last) {
    std::vector<std::string> cells;
    cells.reserve(rows.size());
    for (const Row& row : rows) cells.push_back(row.cells.empty() ? "" : last ? row.cells.back() : row.cells[0]);
    return cells;
  };
  const auto drop = [&](bool last) {
    for (Row& row : rows) {
      if (!row.cells.empty()) row.cells.erase(last ? row.cells.end() - 1 : row.cells.begin());
    }
  };
  const auto wide = [&] { return rows[0].cells.size() > rows.size(); };
  for (const bool last : {true, false}) {
    while (wide() && std::ranges::all_of(column(last), &std::string::empty)) drop(last);
  }
  const std::vector<std::string> side = column(false);
  const bool framed = !isFigure(side[0]) && (countsUp(std::span(side).subspan(1)) || isName(side.back()));
  const bool tall = rows.size() == rows[0].cells.size() + 1;
  if (rows.size() > 1 && (tall || (framed && !wide())) && countsUp(std::span(rows[0].cells).subspan(tall ? 0 : 1))) {
    rows.erase(rows.begin());
  }
  const std::vector<std::string> labels = column(false);
  const bool named = 2 * std::ranges::count_if(labels, isName) > std::ssize(labels);
  if (named) requireRankOrder(labels);
  if (named || (wide() && countsUp(labels))) drop(false);
}

size_t bytesIn(const std::string& cell, const Csv& csv) {
  if (cell.empty() || cell == "-") return 0;
  const std::string plain = csv.plainNumber(cell);
  const std::optional<double> number = parseNumber<double>(plain);
  const double bytes = number ? *number : static_cast<double>(parseSize(plain));
  if (bytes >= 0 && bytes <= largestBlock && bytes == std::floor(bytes)) return static_cast<size_t>(bytes);
  throw Error(hetcclInvalidArgument, "'{:.100}' is not a whole number of bytes from 0 to 1 TiB", cell);
}

Matrix parseMatrix(const std::string& text) {
  Csv csv(text);
  std::vector<Row>& rows = csv.rows;
  dropHeaders(rows);
  dropMargins(rows);

  Matrix matrix{static_cast<int>(rows.size())};
  for (Row& row : rows) {
    while (row.cells.size() > rows.size() && row.cells.back().empty()) row.cells.pop_back();
    try {
      for (const std::string& cell : row.cells) matrix.bytes.push_back(bytesIn(cell, csv));
    } catch (const Error& error) {
      throw Error(error.code(), "line {}: {}", row.line, error.what());
    }
    if (row.cells.size() == rows.size()) continue;
    throw Error(hetcclInvalidArgument,
                "line {} has {} sizes, but there are {} rows, up to line {}; each rank needs one row and one column",
                row.line, row.cells.size(), rows.size(), rows.back().line);
  }
  return matrix;
}

}  // namespace

Matrix loadMatrix(const std::string& path) try {
  return parseMatrix(readFile(path, /*mostMiB=*/16));
} catch (const std::exception& cause) {
  throw Error(hetcclInvalidArgument, "matrix {}: {}", path, cause.what());
}

}  // namespace hetccl::sweep
