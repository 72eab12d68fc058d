// After nvprof's summary.
#include <fmt/core.h>

#include "platform/text.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

std::string OpsOf(const GpuRow& row) {
  const auto ops = row.Ops();
  std::string longest = ops[0].first.empty() ? "none" : ops[0].first;
  if (ops.size() == 1) return longest;
  return fmt::format("{} ({}), and {}", longest,
                     PercentText(Share(static_cast<double>(ops[0].second), static_cast<double>(row.total_ns))),
                     Count(ops.size() - 1, "other"));
}

Table GpuTableOf(const char* key, const char* title, const std::vector<GpuRow>& rows, bool has_kernels = true) {
  Table table{key,
              title,
              {{"share", "Time(%)", Unit::kShare},
               {"total_us", "Time", Unit::kTime},
               {"calls", "Calls", Unit::kCount},
               {"mean_us", "Avg", Unit::kTime},
               {"min_us", "Min", Unit::kTime},
               {"max_us", "Max", Unit::kTime},
               {"name", "Name"},
               {"", "Op"},
               {"op"},
               {"full_name"}}};
  double total_ns = 0;
  for (const GpuRow& row : rows) total_ns += static_cast<double>(row.total_ns);
  for (const GpuRow& row : rows) {
    const auto ns = static_cast<double>(row.total_ns);
    const std::string op = row.Ops()[0].first;
    table.rows.push_back({Share(ns, total_ns), ns, row.calls, Share(ns, static_cast<double>(row.calls)), row.min_ns,
                          row.max_ns, has_kernels ? ReadableKernelName(row.name) : row.name, OpsOf(row),
                          op.empty() ? TableCell() : TableCell(op), row.name});
  }
  return table;
}

}  // namespace

View GpuView(const Analysis& analysis) {
  const GpuTimes& gpu = analysis.gpu;
  if (gpu.empty()) {
    return {.missing = fmt::format("This profile has no GPU activity. To record some, {}.",
                                   analysis.is_native() ? "run with --device=gpu --state=All"
                                                        : "turn on the GPU in the profiler that wrote it")};
  }
  View view{.lines = {fmt::format("The GPU was busy for {}, and idle in between for {}.", FormatTime(gpu.busy_ns()),
                                  FormatTime(gpu.idle_ns()))},
            .facts = {{"busy_us", Unit::kTime, gpu.busy_ns()}, {"idle_us", Unit::kTime, gpu.idle_ns()}},
            .tables = {GpuTableOf("activities", "GPU activities:", gpu.Activities()),
                       GpuTableOf("api_calls", "API calls:", gpu.ApiCalls())}};
  if (gpu.exchange_ns() > 0) {
    view.lines.push_back(fmt::format("Exchanges with other ranks took {}, and nothing else ran for {} of that.",
                                     FormatTime(gpu.exchange_ns()), FormatTime(gpu.exposed_exchange_ns())));
  }
  if (view.tables[1].rows.empty()) view.lines.emplace_back("This profile has no API calls.");
  view.tables.push_back(GpuTableOf("idle_causes", "Idle gaps, by what the host was doing, and the op that came next:",
                                   gpu.IdleCauses(), /*has_kernels=*/false));
  return view;
}

}  // namespace scull::core
