// Chooses and joins the rows of a view, before any format writes them.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "platform/text.h"
#include "report/formats/view.h"

namespace scull::core {
namespace {

// What people see of a row, and the whole names that may be behind that.
bool RowMatches(const Table& table, const std::vector<TableCell>& row, const RowChoice& choice) {
  for (size_t index = 0; index < row.size(); ++index) {
    const Column& column = table.columns[index];
    const auto* text = std::get_if<std::string>(&row[index].value);
    if (text != nullptr && (!column.heading.empty() || column.key.ends_with("name")) && choice.Matches(*text))
      return true;
  }
  return false;
}

// Returns how many are left.
size_t KeepChosen(Table& table, const RowChoice& choice) {
  if (!choice.match.empty())
    std::erase_if(table.rows, [&](const std::vector<TableCell>& row) { return !RowMatches(table, row, choice); });
  const size_t matching = table.rows.size();
  std::vector<std::vector<TableCell>> kept;
  for (const size_t row : TopRows(table, choice.top > 0 ? choice.top : SIZE_MAX))
    kept.push_back(std::move(table.rows[row]));
  table.rows = std::move(kept);
  // In a table that limits its rows, the tail is about the rest of them.
  if (std::exchange(table.rows_in_text, SIZE_MAX) != SIZE_MAX) table.tail.clear();
  if (matching > table.rows.size()) {
    table.tail = fmt::format("... and {} more{}{}", matching - table.rows.size(),
                             table.tail.empty() ? "" : ". In all: ", table.tail);
  }
  return table.rows.size();
}

}  // namespace

bool RowChoice::Matches(std::string_view text) const {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  const auto same = [&](char a, char b) { return lower(a) == lower(b); };
  // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile a subrange.
  return match.empty() || std::search(text.begin(), text.end(), match.begin(), match.end(), same) != text.end();
}

std::string RowChoice::NoMatchText() const { return fmt::format("No row has {} in it.", Quote(match)); }

std::vector<size_t> TopRows(const Table& table, size_t count) {
  std::vector<size_t> rows(table.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (count >= rows.size()) return rows;
  const auto column = std::ranges::find(table.columns, table.rank_by, &Column::key);
  if (!table.rank_by.empty() && column != table.columns.end()) {
    std::ranges::stable_sort(rows, std::greater(), [&](size_t row) {
      const auto* number = std::get_if<double>(&table.rows[row][column - table.columns.begin()].value);
      return number != nullptr && *number > 0 ? *number : 0;
    });
  }
  rows.resize(count);
  std::ranges::sort(rows);
  return rows;
}

std::string_view MainOpOf(const Table& table, size_t row) {
  const auto column = std::ranges::find(table.columns, "type", &Column::key);
  if (column == table.columns.end()) return "";
  const auto* type = std::get_if<std::string>(&table.rows[row][column - table.columns.begin()].value);
  return type != nullptr ? std::string_view(*type) : "";
}

View ChooseRows(View view, const RowChoice& choice) {
  if (choice.is_all()) return view;
  size_t left = 0;
  for (Table& table : view.tables) left += KeepChosen(table, choice);
  for (View& part : view.parts) {
    for (Table& table : part.tables) left += KeepChosen(table, choice);
  }
  if (left == 0 && !choice.match.empty()) view.lines.push_back(choice.NoMatchText());
  return view;
}

View JoinParts(View view) {
  for (View& part : view.parts) {
    for (Table& table : part.tables) {
      auto joined = std::ranges::find(view.tables, table.key, &Table::key);
      if (joined == view.tables.end()) {
        joined = view.tables.insert(joined, {table.key, table.title, table.columns});
        joined->columns.push_back({"model"});
      }
      for (std::vector<TableCell>& row : table.rows) {
        row.push_back(part.model.empty() ? TableCell() : TableCell(part.model));
        joined->rows.push_back(std::move(row));
      }
    }
  }
  view.parts.clear();
  return view;
}

}  // namespace scull::core
