#pragma once

#include "platform/function_ref.h"
#include "report/events/events_report.h"

namespace scull::core {

// Records `action` into the file at `path`.
void RecordInto(const std::string& path, profiler::State state, profiler::TracerOption option,
                FunctionRef<void()> action);
EventsReport ReportOf(const std::string& path);
EventsReport Profile(profiler::TracerOption option, FunctionRef<void()> action);

// A row with no calls, if there is none of that name.
EventRow RowNamed(const EventsReport& report, const std::string& name);
std::vector<std::string> RowNames(const EventTable& table);

}  // namespace scull::core
