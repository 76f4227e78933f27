#include "sweep/csv.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl::sweep {
namespace {

constexpr size_t mostCells = 4096;
constexpr size_t longestCell = 4096;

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

}  // namespace

Csv::Csv(std::string_view text) {
  if (text.find('\0') != std::string::npos) throw Error(hetcclInvalidArgument, "it is not text: save it as UTF-8 CSV");
  const std::vector<std::string> lines = linesOf(text);
  separator = separatorOf(lines);
  for (size_t index = 0; index < lines.size(); ++index) {
    std::vector<std::string> cells = cellsOf(lines[index], separator);
    if (cells.size() > mostCells || std::ranges::any_of(cells, [](auto& cell) { return cell.size() > longestCell; })) {
      throw Error(hetcclInvalidArgument, "line {} has over {} cells, or over {} bytes in one", index + 1, mostCells,
                  longestCell);
    }
    if (!std::ranges::all_of(cells, &std::string::empty)) rows.push_back({index + 1, std::move(cells)});
  }
}

std::string Csv::plainNumber(std::string cell) const {
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (size_t at = 0; (at = cell.find(space)) != std::string::npos;) cell.erase(at, space.size());
  }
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

}  // namespace hetccl::sweep
