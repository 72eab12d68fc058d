#include "tests/support/reports.h"

#include <algorithm>

#include "platform/profiler/recording.h"
#include "report/analysis/analysis.h"
#include "tests/support/files.h"

namespace scull::core {

void RecordInto(const std::string& path, profiler::State state, profiler::TracerOption option,
                FunctionRef<void()> action) {
  profiler::StartRecording({state, option, path});
  action();
  profiler::StopRecording(profiler::SortKey::kFirstEnd);
}

EventsReport ReportOf(const std::string& path) { return Analysis({&path, 1}).events; }

EventsReport Profile(profiler::TracerOption option, FunctionRef<void()> action) {
  const TemporaryFolder folder;
  RecordInto(folder / "timeline", profiler::State::kAll, option, action);
  return ReportOf(folder / "timeline");
}

EventRow RowNamed(const EventsReport& report, const std::string& name) {
  const auto found = std::ranges::find(report.merged.rows, name, &EventRow::name);
  return found == report.merged.rows.end() ? EventRow() : *found;
}

std::vector<std::string> RowNames(const EventTable& table) {
  std::vector<std::string> names;
  names.reserve(table.rows.size());
  for (const EventRow& row : table.rows) names.push_back(row.name);
  return names;
}

}  // namespace scull::core
