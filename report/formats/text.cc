#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "platform/text.h"
#include "report/formats/text_width.h"
#include "report/formats/view.h"

namespace scull::core {
namespace {

// Rather than cut text to less than these, a table does without a column. A row's name is mostly its last text.
constexpr size_t kLeastTextWidth = 16;
constexpr size_t kLeastNameWidth = 44;
constexpr size_t kWidestParagraph = 110;

// A sentence is read from its start, where a name is known by both its ends.
bool IsProse(std::string_view text) {
  constexpr size_t kLeastWords = 5;
  return text.find_first_of("({") == std::string::npos && Split(text, ' ').size() >= kLeastWords;
}

struct TextColumn {
  const Column* column = nullptr;
  std::vector<std::string> cells;  // The heading is the first.
  size_t width = 0;
  size_t least_width = 0;
  size_t whole_width = 0;

  bool is_text() const { return column->unit == Unit::kText; }
};

// A table's cells as text, in columns that are made to fit.
class Grid {
 public:
  Grid(const Table& table, const TextLayout& layout) : table_(table), layout_(layout) {
    const std::vector<size_t> rows = TopRows(table, table.rows_in_text);
    for (size_t index = 0; index < table.columns.size(); ++index) {
      if (!table.columns[index].heading.empty()) AddColumn(index, rows);
    }
    if (!layout.is_wide) Fit();
  }

  std::string Text() const {
    std::string text;
    for (size_t row = 0; !columns_.empty() && row < columns_[0].cells.size(); ++row) {
      std::string line;
      for (const TextColumn& column : columns_) line.append(GapBefore(column)).append(Padded(column, row));
      line.erase(line.find_last_not_of(' ') + 1);
      text += (layout_.is_wide ? line : CutEnd(line, layout_.columns)) + "\n";
    }
    return text;
  }

  bool is_shortened() const { return is_shortened_; }

 private:
  void AddColumn(size_t index, const std::vector<size_t>& rows) {
    // Where nothing is cut, one long name must not push every other row's columns off the screen.
    constexpr size_t kWidestPadding = 60;
    TextColumn& added = columns_.emplace_back(TextColumn{&table_.columns[index]});
    added.cells.push_back(Printable(added.column->heading));
    for (const size_t row : rows) {
      const std::string whole = Printable(CellText(table_.rows[row][index], added.column->unit));
      is_shortened_ |= added.cells.emplace_back(layout_.Shown(whole, MainOpOf(table_, row))) != whole;
    }
    for (const std::string& cell : added.cells) added.width = std::max(added.width, WidthOf(cell));
    added.whole_width = added.width;
    if (layout_.is_wide) added.width = std::min(added.width, kWidestPadding);
    added.least_width = added.is_text() ? std::min(added.width, kLeastTextWidth) : added.width;
  }

  void Fit() {
    if (Total(&TextColumn::width) <= layout_.columns) return;
    is_shortened_ = true;
    const auto name = std::find_if(columns_.rbegin(), columns_.rend(), std::mem_fn(&TextColumn::is_text));
    if (name != columns_.rend()) name->least_width = std::min({name->width, kLeastNameWidth, layout_.columns / 3});
    while (Total(&TextColumn::least_width) > layout_.columns && columns_.size() > 2) columns_.erase(NextToDrop());

    // The room that is left goes to the narrowest first, so that only the widest are cut.
    size_t room = layout_.columns - std::min(layout_.columns, Total(&TextColumn::least_width));
    for (TextColumn& column : columns_) column.width = column.least_width;
    for (; room > 0; --room) {
      const auto narrowest = std::ranges::min_element(columns_, {}, [](const TextColumn& column) {
        return column.width < column.whole_width ? column.width : SIZE_MAX;
      });
      if (narrowest->width == narrowest->whole_width) break;
      ++narrowest->width;
    }
  }

  // Those that the table names, then numbers from the right, then text from the right. The first column always stays.
  std::vector<TextColumn>::iterator NextToDrop() {
    const auto numbers = std::ranges::count_if(columns_, std::not_fn(&TextColumn::is_text));
    return std::ranges::min_element(columns_.begin() + 1, columns_.end(), {}, [&](const TextColumn& column) {
      const int order = column.column->drop_order;
      return std::tuple(order == 0, order, column.is_text() == (numbers > 2), columns_.data() - &column);
    });
  }

  size_t Total(size_t TextColumn::*width) const {
    size_t total = 0;
    for (const TextColumn& column : columns_) total += GapBefore(column).size() + column.*width;
    return total;
  }

  std::string_view GapBefore(const TextColumn& column) const {
    if (&column == columns_.data()) return "  ";
    return column.column->unit == Unit::kFlag ? " " : std::string_view(table_.separator);
  }

  std::string Padded(const TextColumn& column, size_t row) const {
    const auto cut = row == 0 || IsProse(column.cells[row]) ? CutEnd : CutName;
    const std::string cell = layout_.is_wide ? column.cells[row] : cut(column.cells[row], column.width);
    const std::string padding(column.width - std::min(column.width, WidthOf(cell)), ' ');
    return column.is_text() ? cell + padding : padding + cell;
  }

  const Table& table_;
  const TextLayout& layout_;
  std::vector<TextColumn> columns_;
  bool is_shortened_ = false;
};

class TextWriter {
 public:
  explicit TextWriter(const TextLayout& layout) : layout_(layout) {}

  void Write(const Table& table) {
    WriteTitle(table.title, '-');
    const Grid grid(table, layout_);
    text += grid.Text();
    is_shortened |= grid.is_shortened();
    if (!table.tail.empty()) Write("  " + table.tail);
  }

  void Write(const View& view) {
    if (!view.missing.empty()) return Write(view.missing);
    WriteTitle(view.title, '=');
    for (const std::string& line : view.lines) Write(line);
    for (const Table& table : view.tables) {
      if (!IsShown(table)) continue;
      if (!text.empty()) text += "\n";
      Write(table);
    }
    for (const View& part : view.parts) {
      if (std::ranges::none_of(part.tables, IsShown)) continue;
      if (!text.empty()) text += "\n";
      Write(part);
    }
  }

  std::string text;
  bool is_shortened = false;

 private:
  static bool IsShown(const Table& table) { return !table.rows.empty() && table.rows_in_text > 0; }

  void WriteTitle(const std::string& title, char rule) {
    if (title.empty()) return;
    Write(title);
    text += std::string(std::min(WidthOf(Printable(title)), layout_.columns), rule) + "\n";
  }

  void Write(const std::string& line) {
    const std::string indent(line.starts_with("  ") ? 4 : 0, ' ');
    text += WrapTo(layout_.Shown(line), layout_.is_wide ? SIZE_MAX : layout_.columns, "", indent);
  }

  const TextLayout& layout_;
};

}  // namespace

std::string TextLayout::Shown(std::string_view text, std::string_view main_op) const {
  return is_wide ? Printable(text) : Printable(fused.Shorten(text, main_op));
}

std::string TextLayout::Paragraph(std::string_view text, std::string_view indent) const {
  return WrapTo(Shown(text), is_wide ? SIZE_MAX : std::min(columns, kWidestParagraph), indent, indent);
}

std::string TextLayout::ShortenedNote() const {
  return Paragraph("Shortened to fit. With --wide, scull report and diff cut nothing, and list each fused row's ops.");
}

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

std::string AsText(const Table& table, const TextLayout& layout) {
  TextWriter writer(layout);
  writer.Write(table);
  return writer.text;
}

std::string AsText(const View& view, const TextLayout& layout) {
  TextWriter writer(layout);
  writer.Write(view);
  return writer.is_shortened ? writer.text + "\n" + layout.ShortenedNote() : writer.text;
}

}  // namespace scull::core
