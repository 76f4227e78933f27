#include "sweep/matrix.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>

#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"

namespace hetccl::sweep {
namespace {

constexpr size_t largestFile = 16 * MiB;
constexpr size_t largestBlock = size_t{1} << 40;

struct Row {
  size_t line;
  std::vector<std::string> cells;
};

bool isFigure(const std::string& cell) {
  const size_t start = cell.find_first_not_of("+-.");
  return start != std::string::npos && std::isdigit(static_cast<unsigned char>(cell[start])) != 0;
}

bool isName(const std::string& cell) { return !cell.empty() && cell != "-" && !isFigure(cell); }

/// Lines keep their numbers. Comments are emptied.
std::vector<std::string> linesOf(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\n' && text[i] != '\r') {
      lines.back() += text[i];
    } else if (text.substr(i, 2) != "\r\n") {
      lines.emplace_back();
    }
  }
  for (std::string& line : lines) {
    if (trim(line).starts_with('#') || line.starts_with("sep=")) line.clear();
  }
  return lines;
}

/// The first that most lines have. Commas come late, since they also stand inside numbers.
char separatorOf(const std::vector<std::string>& lines) {
  const auto filled = std::ranges::count_if(lines, [](const std::string& line) { return !trim(line).empty(); });
  for (const char separator : {'\t', ';', '|', ','}) {
    const auto has = [&](const std::string& line) { return line.find(separator) != std::string::npos; };
    if (2 * std::ranges::count_if(lines, has) >= filled) return separator;
  }
  return ' ';
}

std::vector<std::string> cellsOf(const std::string& line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  if (separator == ' ') std::erase(cells, "");
  return cells;
}

/// Without blank rows, and without the titles and headers above the first row of figures.
std::vector<Row> rowsOf(const std::vector<std::string>& lines, char separator) {
  std::vector<Row> rows;
  for (size_t index = 0; index < lines.size(); ++index) {
    std::vector<std::string> cells = cellsOf(lines[index], separator);
    const auto first = std::ranges::find_if(cells, [](const std::string& cell) { return !cell.empty(); });
    if (first == cells.end()) continue;
    const bool figures = std::any_of(first, cells.end(), isFigure) && std::none_of(first + 1, cells.end(), isName);
    if (figures || !rows.empty()) rows.push_back({index + 1, std::move(cells)});
  }
  if (rows.empty()) throw Error(hetcclInvalidArgument, "it has no row of sizes");
  return rows;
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
  if (std::ranges::all_of(column(false), isName) || (wide() && countsUp(column(false)))) drop(false);
}

/// Whether it is like 1,024 or 12,345,678.
bool groupedBy(std::string_view digits, char mark) {
  const size_t first = digits.find(mark);
  if (first == 0 || first > 3 || digits[0] == '0' || (digits.size() - first) % 4 != 0) return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    const bool marks = i >= first && (i - first) % 4 == 0;
    if (marks ? digits[i] != mark : std::isdigit(static_cast<unsigned char>(digits[i])) == 0) return false;
  }
  return true;
}

/// With no thousands marks, and a point as its decimal mark.
std::string plainNumber(std::string cell, char separator) {
  std::erase_if(cell, [](char letter) { return letter == ' ' || letter == '\'' || letter == '_' || letter == '+'; });
  if (cell.find_first_of("eE") != std::string::npos && parseNumber<double>(cell)) return cell;
  const size_t unit = std::min(cell.find_first_not_of("0123456789.,"), cell.size());
  for (const char mark : {',', '.'}) {
    const std::string_view whole(cell.data(), std::min(unit, cell.find(mark == ',' ? '.' : ',')));
    if (!groupedBy(whole, mark)) continue;
    // Bytes are whole, so 1.024 is 1024. But 1.000 and 1,024 KiB can be read both ways, unless commas part the cells.
    const bool eitherWay = whole.size() == unit && unit <= 7 && (unit < cell.size() || whole.ends_with("000"));
    if (eitherWay && separator == ',' && mark == '.' && unit < cell.size()) break;
    if (eitherWay && mark != separator) {
      throw Error(hetcclInvalidArgument, "'{:.100}' may have a decimal or a thousands mark: write plain bytes", cell);
    }
    std::erase(cell, mark);
    break;
  }
  std::ranges::replace(cell, ',', '.');
  return cell;
}

size_t bytesIn(const std::string& cell, char separator) {
  if (cell.empty() || cell == "-") return 0;
  const std::string plain = plainNumber(cell, separator);
  const std::optional<double> number = parseNumber<double>(plain);
  const double bytes = number ? *number : static_cast<double>(parseSize(plain));
  if (bytes >= 0 && bytes <= largestBlock && bytes == std::floor(bytes)) return static_cast<size_t>(bytes);
  throw Error(hetcclInvalidArgument, "'{:.100}' is not a whole number of bytes from 0 to 1 TiB", cell);
}

Matrix parseMatrix(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw Error(hetcclInvalidArgument, "it is not text: save it as UTF-8 CSV");
  const std::vector<std::string> lines = linesOf(text);
  const char separator = separatorOf(lines);
  std::vector<Row> rows = rowsOf(lines, separator);
  for (const Row& row : rows) {
    if (row.cells.size() > 4096) throw Error(hetcclInvalidArgument, "line {} has more than 4096 cells", row.line);
  }
  dropMargins(rows);

  Matrix matrix{static_cast<int>(rows.size())};
  for (Row& row : rows) {
    while (row.cells.size() > rows.size() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() != rows.size()) {
      throw Error(hetcclInvalidArgument, "line {} has {} cells, but there are {} rows, and each rank needs one of each",
                  row.line, row.cells.size(), rows.size());
    }
    try {
      for (const std::string& cell : row.cells) matrix.bytes.push_back(bytesIn(cell, separator));
    } catch (const Error& error) {
      throw Error(error.code(), "line {}: {}", row.line, error.what());
    }
  }
  return matrix;
}

}  // namespace

Matrix loadMatrix(const std::string& path) try {
  if (std::filesystem::file_size(path) > largestFile) throw Error(hetcclInvalidArgument, "it is larger than 16 MiB");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw systemError("cannot read it");
  return parseMatrix({std::istreambuf_iterator<char>(file), {}});
} catch (const std::exception& cause) {
  throw Error(hetcclInvalidArgument, "matrix {}: {}", path, cause.what());
}

}  // namespace hetccl::sweep
