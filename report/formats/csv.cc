#include <algorithm>

#include "platform/text.h"
#include "report/formats/view.h"

namespace scull::core {
namespace {

// Text is quoted, and an apostrophe goes before anything that a spreadsheet would take for a formula.
std::string FieldOf(const TableCell& cell, Unit unit) {
  const auto* text = std::get_if<std::string>(&cell.value);
  if (text == nullptr) return NumberText(cell, unit);
  const size_t first = text->find_first_not_of(' ');
  const bool is_formula =
      first != std::string::npos && std::string_view("=+-@").find((*text)[first]) != std::string::npos;
  std::string field = is_formula ? "\"'" : "\"";
  for (const char letter : Printable(*text)) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace

std::string AsCsv(const View& view) {
  if (!view.parts.empty()) return AsCsv(JoinParts(view));
  if (view.tables.empty()) {
    Table facts{.rows = {{}}};
    for (const Fact& fact : view.facts) {
      facts.columns.push_back({fact.key, "", fact.unit});
      facts.rows[0].push_back(fact.cell);
    }
    return AsCsv({.tables = {facts}});
  }
  std::vector<std::string> keys;
  if (view.tables.size() > 1) keys.emplace_back("table");
  for (const Table& table : view.tables) {
    for (const Column& column : table.columns) {
      if (!column.key.empty() && std::ranges::count(keys, column.key) == 0) keys.push_back(column.key);
    }
  }
  std::string text = keys.empty() ? "" : Join(keys, ",") + "\n";
  for (const Table& table : view.tables) {
    for (const std::vector<TableCell>& row : table.rows) {
      std::vector<std::string> fields(keys.size());
      if (view.tables.size() > 1) fields[0] = table.key;
      for (size_t i = 0; i < row.size(); ++i) {
        const auto key = std::ranges::find(keys, table.columns[i].key);
        if (key != keys.end()) fields[key - keys.begin()] = FieldOf(row[i], table.columns[i].unit);
      }
      text += Join(fields, ",") + "\n";
    }
  }
  return text;
}

}  // namespace scull::core
