#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "platform/text.h"
#include "report/events/events_report.h"
#include "report/formats/text_width.h"
#include "report/share.h"

namespace scull::core {
namespace {

using profiler::State;

// Paddle's spacing, which is kept while there is room for it.
constexpr size_t kNumberWidth = 12;
constexpr size_t kSplitWidth = 24;
constexpr size_t kNameMargin = 8;

constexpr size_t kLeastMargin = 2;
constexpr size_t kLeastEventWidth = 28;
constexpr size_t kWidestAlignedName = 96;  // If nothing is cut, a longer one pushes only its own row aside.

double Milliseconds(uint64_t ns) { return static_cast<double>(ns) / 1e6; }
double Ratio(uint64_t part, uint64_t whole) { return Share(static_cast<double>(part), static_cast<double>(whole)); }

// One of the two tables, whose columns are made to fit.
class EventGrid {
 public:
  EventGrid(State state, const TextLayout& layout) : layout_(layout) {
    for (const char* heading :
         {"Event", "Calls", "Total", "CPU Time (Ratio)", "GPU Time (Ratio)", "Min.", "Max.", "Ave.", "Ratio."})
      cells_.push_back({heading});
    for (size_t column = 0; column < cells_.size(); ++column) {
      if (state == State::kAll || !IsSplit(column)) shown_.push_back(column);
    }
  }

  void Add(const EventTable& table, const std::string& prefix) {
    for (const EventRow& row : table.rows) {
      const std::string name = layout_.Shown(row.name);
      is_shortened |= name != Printable(row.name);
      const auto number = [](double value) { return fmt::format("{:g}", value); };
      const auto split = [&](uint64_t ns) {
        return fmt::format("{:f} ({:f})", Milliseconds(ns), Ratio(ns, row.total_ns));
      };
      const double total = Milliseconds(row.total_ns);
      const std::array texts = {std::string(2 * static_cast<size_t>(row.depth), ' ').append(prefix).append(name),
                                std::to_string(row.calls),
                                number(total),
                                split(row.host_ns),
                                split(row.gpu_ns),
                                number(Milliseconds(row.min_ns)),
                                number(Milliseconds(row.max_ns)),
                                number(Share(total, static_cast<double>(row.calls))),
                                number(Ratio(row.total_ns, table.total_ns))};
      for (size_t column = 0; column < texts.size(); ++column) cells_[column].push_back(texts[column]);
    }
  }

  std::string Text() {
    std::vector<size_t> widths = Widths(/*is_roomy=*/true);
    if (!layout_.is_wide && Total(widths) > layout_.columns) widths = Squeezed();
    std::string text;
    for (size_t row = 0; row < cells_[0].size(); ++row) {
      std::string line;
      for (const size_t column : shown_) {
        const std::string cell = column == 0 ? Label(cells_[0][row], widths[0]) : cells_[column][row];
        line.append(cell).append(std::max(widths[column], WidthOf(cell) + 1) - WidthOf(cell), ' ');
      }
      line.erase(line.find_last_not_of(' ') + 1);
      text += (layout_.is_wide ? line : CutEnd(line, layout_.columns)) + "\n";
    }
    return text;
  }

  bool is_shortened = false;

 private:
  static bool IsSplit(size_t column) { return column == 3 || column == 4; }

  // Each includes the space after it.
  std::vector<size_t> Widths(bool is_roomy) const {
    std::vector<size_t> widths;
    for (size_t column = 0; column < cells_.size(); ++column) {
      size_t widest = 0;
      for (const std::string& cell : cells_[column]) {
        if (!layout_.is_wide || WidthOf(cell) <= kWidestAlignedName) widest = std::max(widest, WidthOf(cell));
      }
      const size_t roomy =
          column == 0 ? widest + kNameMargin : std::max(widest + 1, IsSplit(column) ? kSplitWidth : kNumberWidth);
      widths.push_back(column + 1 == cells_.size() ? widest : is_roomy ? roomy : widest + kLeastMargin);
    }
    return widths;
  }

  size_t Total(const std::vector<size_t>& widths) const {
    size_t total = 0;
    for (const size_t column : shown_) total += widths[column];
    return total;
  }

  // The spaces go first. In a narrow terminal the CPU's and GPU's times go next, then Min. and Max., and then Ave.
  std::vector<size_t> Squeezed() {
    std::vector<size_t> widths = Widths(/*is_roomy=*/false);
    const size_t whole_width = std::exchange(widths[0], 0);
    const size_t least_width = std::min(whole_width, kLeastEventWidth);
    for (const size_t first : {3, 5, 7}) {
      if (Total(widths) + least_width <= layout_.columns) break;
      is_shortened |= std::erase_if(shown_, [&](size_t column) {
                        return column == first || (column == first + 1 && column + 1 < cells_.size());
                      }) > 0;
    }
    widths[0] = std::clamp(layout_.columns - std::min(layout_.columns, Total(widths)), least_width, whole_width);
    return widths;
  }

  // The start of a path is in the rows above, so that is what is cut.
  std::string Label(const std::string& whole, size_t width) {
    const size_t room = width - kLeastMargin;
    if (layout_.is_wide || WidthOf(whole) <= room) return whole;
    is_shortened = true;
    const size_t indent = std::min(whole.find_first_not_of(' '), room / 4);
    const size_t slash = whole.rfind('/');
    const size_t start = std::min(whole.find_first_not_of(' '), slash);
    if (slash == std::string::npos) return CutMiddle(whole, room);
    const std::string last = CutMiddle(whole.substr(slash), room - indent - std::string_view("....").size());
    return std::string(indent, ' ') + CutEnd(whole.substr(start, slash - start), room - indent - WidthOf(last)) + last;
  }

  const TextLayout& layout_;
  std::vector<std::vector<std::string>> cells_;  // By column, each with its heading first.
  std::vector<size_t> shown_;
};

std::string Heading(const EventsReport& report, bool merged) {
  constexpr std::array kPlaces = {"CPU", "CUDA", "All"};
  constexpr std::array kOrders = {"event first end time", "number of calls", "total time", "maximum time",
                                  "minimum time",         "average time",    "cpu time",   "gpu time"};
  return fmt::format(
      "\n{0}>     Profiling Report     <{0}\n\n{1}Place: {2}\nTime unit: ms\n"
      "Sorted by {3} in descending order in the same thread\n\n",
      std::string(25, '-'), merged ? "Note! This Report merge all thread info into one.\n" : "",
      kPlaces[static_cast<size_t>(report.state)], kOrders[static_cast<size_t>(report.sorted_key)]);
}

std::string Legend(const EventTable& table) {
  std::string text;
  for (const EventRow& row : table.rows) {
    if (!row.source.empty()) text += fmt::format("{} is {}\n", Printable(row.name), Printable(row.source));
  }
  return text.empty() ? text : "\n" + text;
}

std::string FitLines(std::string_view lines, const TextLayout& layout) {
  if (layout.is_wide) return std::string(lines);
  std::string text;
  for (size_t end = 0; (end = lines.find('\n')) != std::string::npos; lines.remove_prefix(end + 1))
    text += WrapTo(layout.fused.Shorten(lines.substr(0, end)), layout.columns, "", "  ");
  return text;
}

// What the tables cannot say: how they relate to a stopwatch, and whether anything is missing from them.
std::string Footer(const EventsReport& report) {
  const StepTimes& steps = report.steps;
  std::string text =
      fmt::format("\nWall time: {:g} ms, with {}", Milliseconds(report.wall_ns), Count(steps.count(), "step"));
  if (!report.medians.empty()) {
    text += "; " + Printable(report.medians) + ".\n";
  } else if (steps.steady().count > 0) {
    text +=
        fmt::format("; the median of the {} steady is {:g} ms.\n", steps.steady().count, steps.steady().p50_ns / 1e6);
  } else {
    text += steps.count() > 0 ? " and none steady, so the rows are mostly one-off costs. Record more steps.\n" : ".\n";
  }
  for (const std::string& line : HealthLines(report.health)) text += Printable(line) + "\n";
  const bool has_gpu_time = std::ranges::any_of(report.merged.rows, [](const EventRow& row) { return row.gpu_ns > 0; });
  if (report.state == State::kAll && has_gpu_time) {
    text += "Total adds CPU and GPU time, which overlap, so it can exceed the wall time.\n";
  } else if (report.state == State::kGpu && !has_gpu_time) {
    text += "The state GPU counts device time alone, and there was none. Use the state CPU or All.\n";
  }
  return text;
}

}  // namespace

std::vector<std::string> HealthLines(const RecordingHealth& health) {
  std::string events = fmt::format("Events: {} recorded, {} dropped", health.recorded, health.dropped);
  if (health.summed > 0) events += fmt::format(", {} in the totals but not in the timeline", health.summed);
  if (health.unfinished > 0) events += fmt::format(", {} still open at the end and cut off there", health.unfinished);
  std::vector<std::string> lines = {events + "."};
  if (health.gpu_dropped + health.gpu_unattributed > 0) {
    lines.push_back(fmt::format("GPU activities: {} lost or untimed, {} launched outside any event.",
                                health.gpu_dropped, health.gpu_unattributed));
  }
  if (!health.complete) lines.emplace_back("The timeline is incomplete: it is still being recorded, or was cut short.");
  if (!health.open_ops.empty()) lines.push_back("Ops that were open at the end: " + Join(health.open_ops, "; ") + ".");
  lines.insert(lines.end(), health.notices.begin(), health.notices.end());
  return lines;
}

std::string EventsAsText(const EventsReport& report, const TextLayout& layout) {
  EventGrid merged(report.state, layout);
  merged.Add(report.merged, "");
  EventGrid by_thread(report.state, layout);
  for (const ThreadTable& thread : report.threads)
    by_thread.Add(thread.table, fmt::format("thread{}::", thread.number));

  std::string text = FitLines(Heading(report, true), layout) + merged.Text();
  text += FitLines(Heading(report, false), layout) + by_thread.Text();
  text += FitLines(Legend(report.merged) + Footer(report), layout);
  return merged.is_shortened || by_thread.is_shortened ? text + layout.ShortenedNote() : text;
}

}  // namespace scull::core
