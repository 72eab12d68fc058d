// What a view shows, apart from how: text, JSON, CSV and HTML are all made from this.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "report/formats/json_writer.h"
#include "report/share.h"

namespace scull::core {

// Times are held in nanoseconds and shares as fractions. JSON and CSV have times in microseconds.
enum class Unit { kText, kCount, kTime, kShare, kBytes, kNumber, kFlag };

struct TableCell {
  std::variant<std::monostate, double, std::string> value;

  TableCell() = default;  // Unknown.
  TableCell(std::string text) : value(std::move(text)) {}
  TableCell(const char* text) : value(text) {}
  template <typename Number>
  requires std::is_arithmetic_v<Number> TableCell(Number number) : value(static_cast<double>(number)) {}
};

struct Column {
  std::string key;
  std::string heading;  // Without one, it is for programs alone.
  Unit unit = Unit::kText;
};

struct Table {
  std::string key;
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<TableCell>> rows;
  size_t rows_in_text = SIZE_MAX;
  std::string tail;  // In text, the line after the rows.
  std::string separator = "  ";
};

struct Fact {
  std::string key;
  Unit unit;
  TableCell cell;
};

struct View {
  std::string missing;             // If not empty, why the profile cannot supply it, and all that there is.
  std::vector<std::string> lines;  // For people.
  std::vector<Fact> facts;         // The same for programs.
  std::vector<Table> tables;
};

// For people. Text stays as it is.
std::string CellText(const TableCell& cell, Unit unit);
// For programs; "" unless it is a finite number.
std::string NumberText(const TableCell& cell, Unit unit);

std::string AsText(const Table& table);
std::string AsText(const View& view);
// With several tables, the first column says which one a row belongs to. With none, the facts are the one row.
std::string AsCsv(const View& view);

void WriteJson(const TableCell& cell, Unit unit, JsonWriter& json);
// An array of objects.
void WriteJson(const Table& table, JsonWriter& json);
// An object with a key for each fact and table, or null.
void WriteJson(const View& view, JsonWriter& json);

}  // namespace scull::core
