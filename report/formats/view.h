// What a view shows, apart from how: text, JSON, CSV and HTML are all made from this.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "report/formats/fused_names.h"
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
  int drop_order = 0;  // Text that is too wide does without the column that has 1, then 2 and so on.
};

struct Table {
  std::string key;
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<TableCell>> rows;
  size_t rows_in_text = SIZE_MAX;
  std::string tail;  // In text, the line after the rows.
  std::string separator = "  ";
  // If the rows that matter most are not the first, the key of the column in which they are largest.
  std::string rank_by;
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

  // A view by model has a part for each, with the same tables. Text shows one part after the other. JSON and CSV join
  // their tables, and add the column "model".
  std::vector<View> parts;
  std::string model;  // Of a part.
  std::string title;
};

// What --top and --match ask for.
struct RowChoice {
  size_t top = 0;  // 0 for all.
  std::string match;

  bool is_all() const { return top == 0 && match.empty(); }
  // Whether the text has `match` in it, in either case.
  bool Matches(std::string_view text) const;
  std::string NoMatchText() const;
};

// Keeps in each table the rows that match, and of those the `top` that matter most, in their order.
View ChooseRows(View view, const RowChoice& choice);
// The indices of the `count` rows that matter most, in order.
std::vector<size_t> TopRows(const Table& table, size_t count);
// The row's "type", which is the main op of a fused row, or "".
std::string_view MainOpOf(const Table& table, size_t row);
// Moves the tables of the parts into the view's own.
View JoinParts(View view);

inline constexpr size_t kColumnsOfAPipe = 160;

struct TextLayout {
  size_t columns = kColumnsOfAPipe;
  bool is_wide = false;  // Then nothing is cut or shortened.
  FusedNames fused;

  // Safe to print, and with short names for fused ops.
  std::string Shown(std::string_view text, std::string_view main_op = "") const;
  // The same, in lines that fit and are easy to read.
  std::string Paragraph(std::string_view text, std::string_view indent = "") const;
  // What goes under text from which something was left out.
  std::string ShortenedNote() const;
};

// For people. Text stays as it is.
std::string CellText(const TableCell& cell, Unit unit);
// For programs; "" unless it is a finite number.
std::string NumberText(const TableCell& cell, Unit unit);

std::string AsText(const Table& table, const TextLayout& layout = {});
std::string AsText(const View& view, const TextLayout& layout = {});
// With several tables, the first column says which one a row belongs to. With none, the facts are the one row.
std::string AsCsv(const View& view);

void WriteJson(const TableCell& cell, Unit unit, JsonWriter& json);
// An array of objects.
void WriteJson(const Table& table, JsonWriter& json);
// An object with a key for each fact and table, or null.
void WriteJson(const View& view, JsonWriter& json);

}  // namespace scull::core
