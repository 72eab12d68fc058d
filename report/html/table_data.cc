#include "report/html/table_data.h"

#include <algorithm>

#include "platform/text.h"

namespace scull::core {
namespace {

// What is shown, then for a number what it sorts by, and for a shortened text the whole of it.
void WriteCellData(const TableCell& cell, Unit unit, std::string_view main_op, const TextLayout& layout,
                   JsonWriter& json) {
  const std::string whole = Printable(CellText(cell, unit));
  const std::string shown = layout.Shown(whole, main_op);
  json.BeginArray().String(shown);
  if (unit != Unit::kText) WriteJson(cell, unit, json);
  if (unit == Unit::kText && shown != whole) json.String(whole);
  json.EndArray();
}

void WriteTableData(const Table& table, const TextLayout& layout, size_t most_rows, JsonWriter& json) {
  json.BeginObject().Key("key").String(table.key).Key("title").String(table.title);
  json.Key("count").Count(table.rows.size()).Key("columns").BeginArray();
  for (const Column& column : table.columns) {
    if (column.heading.empty()) continue;
    json.BeginObject().Key("key").String(column.key).Key("heading").String(column.heading);
    json.Key("isNumber").Bool(column.unit != Unit::kText).EndObject();
  }
  json.EndArray().Key("rows").BeginArray();
  for (const size_t row : TopRows(table, most_rows)) {
    json.BeginArray();
    for (size_t i = 0; i < table.rows[row].size(); ++i) {
      if (!table.columns[i].heading.empty())
        WriteCellData(table.rows[row][i], table.columns[i].unit, MainOpOf(table, row), layout, json);
    }
    json.EndArray();
  }
  json.EndArray().EndObject();
}

}  // namespace

void WriteViewData(const View& view, const TextLayout& layout, size_t most_rows, JsonWriter& json) {
  if (std::ranges::all_of(view.tables, [](const Table& table) { return table.rows.empty(); })) {
    json.Null();
    return;
  }
  json.BeginObject().Key("lines").BeginArray();
  for (const std::string& line : view.lines) json.String(layout.Shown(line));
  json.EndArray().Key("tables").BeginArray();
  for (const Table& table : view.tables) {
    if (!table.rows.empty()) WriteTableData(table, layout, most_rows, json);
  }
  json.EndArray().EndObject();
}

}  // namespace scull::core
