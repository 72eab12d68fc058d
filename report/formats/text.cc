#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/formats/view.h"

namespace scull::core {

std::string CellText(const TableCell& cell, Unit unit) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return *text;
  const auto* number = std::get_if<double>(&cell.value);
  if (number == nullptr) return "-";
  switch (unit) {
    case Unit::kTime:
      return FormatTime(*number);
    case Unit::kShare:
      return PercentText(*number);
    case Unit::kBytes:
      return FormatBytes(*number);
    case Unit::kNumber:
      return fmt::format("{:.{}f}", *number, *number < 10 ? 2 : 1);
    case Unit::kFlag:
      return *number != 0 ? "*" : "";
    default:
      return fmt::format("{:.0f}", *number);
  }
}

std::string AsText(const Table& table) {
  std::vector<std::string> lines(1 + std::min(table.rows.size(), table.rows_in_text));
  // One long name must not push every other row's columns off the screen.
  constexpr size_t kWidestPadding = 60;
  bool is_first = true;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const Column& column = table.columns[index];
    if (column.heading.empty()) continue;
    std::vector<std::string> cells = {column.heading};
    for (size_t row = 0; row + 1 < lines.size(); ++row)
      cells.push_back(Printable(CellText(table.rows[row][index], column.unit)));
    size_t width = 0;
    for (const std::string& cell : cells) width = std::max(width, std::min(CharacterCount(cell), kWidestPadding));
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - std::min(width, CharacterCount(cells[line])), ' ');
      lines[line] += is_first ? "  " : column.unit == Unit::kFlag ? " " : table.separator;
      lines[line] += column.unit == Unit::kText ? cells[line] + padding : padding + cells[line];
    }
    is_first = false;
  }
  std::string text =
      table.title.empty() ? "" : fmt::format("{}\n{}\n", table.title, std::string(table.title.size(), '-'));
  for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return table.tail.empty() ? text : text + "  " + Printable(table.tail) + "\n";
}

std::string AsText(const View& view) {
  if (!view.missing.empty()) return Printable(view.missing) + "\n";
  std::string text;
  for (const std::string& line : view.lines) text += Printable(line) + "\n";
  for (const Table& table : view.tables) {
    if (!table.rows.empty()) text += (text.empty() ? "" : "\n") + AsText(table);
  }
  return text;
}

}  // namespace scull::core
