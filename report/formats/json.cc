#include <fmt/core.h>

#include <cmath>

#include "report/formats/view.h"

namespace scull::core {

std::string NumberText(const TableCell& cell, Unit unit) {
  const auto* number = std::get_if<double>(&cell.value);
  if (number == nullptr || !std::isfinite(*number)) return "";
  switch (unit) {
    case Unit::kTime:
      return fmt::format("{:.3f}", *number / 1000);
    case Unit::kFlag:
      return *number != 0 ? "true" : "false";
    case Unit::kCount:
    case Unit::kBytes:
      return fmt::format("{:.0f}", *number);
    default:
      return fmt::format("{:.6g}", *number);
  }
}

void WriteJson(const TableCell& cell, Unit unit, JsonWriter& json) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) {
    json.String(*text);
    return;
  }
  const std::string number = NumberText(cell, unit);
  json.Literal(number.empty() ? "null" : number);
}

void WriteJson(const Table& table, JsonWriter& json) {
  json.BeginArray();
  for (const std::vector<TableCell>& row : table.rows) {
    json.BeginObject();
    for (size_t i = 0; i < row.size(); ++i) {
      if (!table.columns[i].key.empty()) WriteJson(row[i], table.columns[i].unit, json.Key(table.columns[i].key));
    }
    json.EndObject();
  }
  json.EndArray();
}

void WriteJson(const View& view, JsonWriter& json) {
  if (!view.parts.empty()) return WriteJson(JoinParts(view), json);
  if (!view.missing.empty()) {
    json.Null();
    return;
  }
  json.BeginObject();
  for (const Fact& fact : view.facts) WriteJson(fact.cell, fact.unit, json.Key(fact.key));
  for (const Table& table : view.tables) WriteJson(table, json.Key(table.key));
  json.EndObject();
}

}  // namespace scull::core
