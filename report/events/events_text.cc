#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "platform/text.h"
#include "report/events/events_report.h"
#include "report/share.h"

namespace scull::core {
namespace {

using profiler::State;

constexpr size_t kNumberWidth = 12;
constexpr size_t kSplitWidth = 24;
constexpr size_t kNameMargin = 8;
constexpr size_t kWidestAlignedName = 96;  // A long fusion pushes its own row aside, and not the whole table.

double Milliseconds(uint64_t ns) { return static_cast<double>(ns) / 1e6; }
double Ratio(uint64_t part, uint64_t whole) { return Share(static_cast<double>(part), static_cast<double>(whole)); }

// A cell that is too long still gets a space after it.
std::string Cell(std::string text, size_t width) {
  const size_t used = CharacterCount(text);
  return text.append(used < width ? width - used : 1, ' ');
}

std::string NumberCell(double value) { return Cell(fmt::format("{:g}", value), kNumberWidth); }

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

std::string ColumnNames(State state, size_t name_width) {
  std::string line = Cell("Event", name_width) + Cell("Calls", kNumberWidth) + Cell("Total", kNumberWidth);
  if (state == State::kAll) line += Cell("CPU Time (Ratio)", kSplitWidth) + Cell("GPU Time (Ratio)", kSplitWidth);
  for (const char* column : {"Min.", "Max.", "Ave."}) line += Cell(column, kNumberWidth);
  return line + "Ratio.\n";
}

std::string Label(const EventRow& row, const std::string& prefix) {
  return std::string(2 * static_cast<size_t>(row.depth), ' ') + prefix + Printable(row.name);
}

size_t NameWidth(const EventTable& table, const std::string& prefix) {
  size_t widest = std::string_view("Event").size();
  for (const EventRow& row : table.rows) {
    const size_t width = CharacterCount(Label(row, prefix));
    if (width <= kWidestAlignedName) widest = std::max(widest, width);
  }
  return widest + kNameMargin;
}

std::string Rows(const EventTable& table, State state, const std::string& prefix, size_t name_width) {
  std::string text;
  for (const EventRow& row : table.rows) {
    const double total = Milliseconds(row.total_ns);
    text += Cell(Label(row, prefix), name_width) + Cell(std::to_string(row.calls), kNumberWidth) + NumberCell(total);
    if (state == State::kAll) {
      for (const uint64_t part : {row.host_ns, row.gpu_ns}) {
        text += Cell(fmt::format("{:f} ({:f})", Milliseconds(part), Ratio(part, row.total_ns)), kSplitWidth);
      }
    }
    text += NumberCell(Milliseconds(row.min_ns)) + NumberCell(Milliseconds(row.max_ns)) +
            NumberCell(Share(total, static_cast<double>(row.calls)));
    text += fmt::format("{:g}\n", Ratio(row.total_ns, table.total_ns));
  }
  return text;
}

std::string ThreadPrefix(const ThreadTable& thread) { return fmt::format("thread{}::", thread.number); }

std::string Legend(const EventTable& table) {
  std::string text;
  for (const EventRow& row : table.rows) {
    if (!row.source.empty()) text += fmt::format("{} is {}\n", Printable(row.name), Printable(row.source));
  }
  return text.empty() ? text : "\n" + text;
}

// What the tables cannot say: how they relate to a stopwatch, and whether anything is missing from them.
std::string Footer(const EventsReport& report) {
  const StepTimes& steps = report.steps;
  std::string text =
      fmt::format("\nWall time: {:g} ms, with {}", Milliseconds(report.wall_ns), Count(steps.count(), "step"));
  if (steps.steady().count > 0) {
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
  if (!health.complete) lines.emplace_back("The timeline is incomplete: it was cut short, and this is what it holds.");
  if (!health.open_ops.empty()) lines.push_back("Ops that were open at the end: " + Join(health.open_ops, "; ") + ".");
  lines.insert(lines.end(), health.notices.begin(), health.notices.end());
  return lines;
}

std::string EventsAsText(const EventsReport& report) {
  const size_t merged_width = NameWidth(report.merged, "");
  std::string text = Heading(report, true) + ColumnNames(report.state, merged_width) +
                     Rows(report.merged, report.state, "", merged_width);

  size_t width = merged_width;
  for (const ThreadTable& thread : report.threads)
    width = std::max(width, NameWidth(thread.table, ThreadPrefix(thread)));
  text += Heading(report, false) + ColumnNames(report.state, width);
  for (const ThreadTable& thread : report.threads)
    text += Rows(thread.table, report.state, ThreadPrefix(thread), width);
  return text + Legend(report.merged) + Footer(report);
}

}  // namespace scull::core
