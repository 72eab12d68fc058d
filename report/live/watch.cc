#include "report/live/watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "platform/profiler/step_lengths.h"
#include "platform/profiler/well_known.h"
#include "platform/text.h"
#include "report/analysis/models.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;

constexpr size_t kMostOpRows = 12;

class TotalsVisitor final : public profiler::EventVisitor {
 public:
  void Begin(const TimelineEvent& event) override { not_own_ns_[event.thread].push_back(0); }

  void End(const TimelineEvent& event) override {
    std::vector<double>& open = not_own_ns_[event.thread];
    const double not_own_ns = open.back();
    open.pop_back();
    const auto ns = static_cast<double>(event.length_ns());
    const bool is_detail = event.Is(proto::EventName::DETAIL) && event.name->text() != profiler::kLoopName;
    if (!open.empty()) open.back() += event.Is(proto::EventName::OP) || is_detail ? ns : not_own_ns;
    if (event.model == profiler::kNoModel) return;
    if (event.model >= std::ssize(models_)) models_.resize(event.model + 1);
    Sums& model = models_[event.model];
    if (event.Is(proto::EventName::OP)) {
      *model.ops.Of(event, [&] { return &model.totals.ns_by_op_type[TypeOf(event)]; }) += ns - not_own_ns;
    } else if (IsCpuWait(event)) {
      model.totals.cpu_wait_ns += ns;
    } else if (event.Is(proto::EventName::STEP) && event.calls() > 0) {
      const auto calls = static_cast<double>(event.calls());
      RunningTotals::Steps& steps = model.totals.steps[profiler::LengthClass(ns / calls)];
      steps = {steps.count + calls, steps.ns + ns};
      if (event.outcome == static_cast<uint32_t>(profiler::StepKind::kFailed)) model.totals.failed += calls;
    }
  }

  RunningTotals Totals(const profiler::Timeline& timeline) const {
    const proto::Totals& totals = timeline.totals();
    RunningTotals sums{timeline.recording().start_unix_ns(), static_cast<double>(totals.time_ns()),
                       static_cast<double>(totals.usage().cpu_ns()),
                       static_cast<double>(totals.usage().throttled_ns())};
    for (size_t model = 0; model < models_.size(); ++model)
      sums.models[timeline.models()[model]] = models_[model].totals;
    return sums;
  }

 private:
  struct Sums {
    RunningTotals::OfModel totals;
    PerName<double*> ops;  // Into `totals`.
  };

  static const std::string& TypeOf(const TimelineEvent& op) {
    return op.planned.node != nullptr && !op.planned.node->type().empty() ? op.planned.node->type() : op.name->text();
  }

  PerThread<std::vector<double>> not_own_ns_;  // For each open event.
  std::deque<Sums> models_;
};

// A ring may forget which model some old events were of, so a sum can seem to go down.
double Rise(double from, double to) { return std::max(to - from, 0.0); }

RunningTotals Since(RunningTotals before, RunningTotals now) {
  now.time_ns = Rise(before.time_ns, now.time_ns);
  now.cpu_ns = Rise(before.cpu_ns, now.cpu_ns);
  now.throttled_ns = Rise(before.throttled_ns, now.throttled_ns);
  for (auto& [model, is] : now.models) {
    RunningTotals::OfModel& was = before.models[model];
    is.failed = Rise(was.failed, is.failed);
    is.cpu_wait_ns = Rise(was.cpu_wait_ns, is.cpu_wait_ns);
    for (auto& [type, ns] : is.ns_by_op_type) ns = Rise(was.ns_by_op_type[type], ns);
    for (auto& [length, steps] : is.steps)
      steps = {Rise(was.steps[length].count, steps.count), Rise(was.steps[length].ns, steps.ns)};
  }
  return now;
}

RunningTotals::Steps AllSteps(const RunningTotals::OfModel& model) {
  RunningTotals::Steps all;
  for (const auto& [length, steps] : model.steps) all = {all.count + steps.count, all.ns + steps.ns};
  return all;
}

TableCell Percentile(const RunningTotals::OfModel& model, double fraction) {
  double left = fraction * AllSteps(model).count;
  for (const auto& [length, steps] : model.steps) {
    if ((left -= steps.count) < 0) return steps.ns / steps.count;
  }
  return {};
}

void SortByColumn(Table& table, size_t column) {
  std::ranges::stable_sort(table.rows, std::greater(),
                           [&](const std::vector<TableCell>& row) { return std::get<double>(row[column].value); });
}

std::vector<Table> TablesOf(const RunningTotals& interval) {
  Table models{"models",
               "",
               {{"name", "Model"},
                {"busy", "Busy", Unit::kShare},
                {"calls", "Calls", Unit::kCount},
                {"calls_per_second", "A second", Unit::kNumber},
                {"p50_us", "p50", Unit::kTime},
                {"p99_us", "p99", Unit::kTime},
                {"failed", "Failed", Unit::kCount},
                {"waiting_for_cpu", "Waiting for a CPU", Unit::kShare}}};
  Table ops{"ops", "", {{"type", "Op"}, {"busy", "Busy", Unit::kShare}, {"model", "Model"}}, {}, kMostOpRows};
  std::vector<ModelTimes> named;
  named.reserve(interval.models.size());
  for (const auto& [model, totals] : interval.models) named.push_back({model.name, model.path});
  NameApart(named);
  for (size_t index = 0; const auto& [model, totals] : interval.models) {
    const std::string& name = named[index++].name;
    const RunningTotals::Steps all = AllSteps(totals);
    models.rows.push_back({name, Share(all.ns, interval.time_ns), all.count, Share(all.count * 1e9, interval.time_ns),
                           Percentile(totals, 0.5), Percentile(totals, 0.99), totals.failed,
                           Share(totals.cpu_wait_ns, interval.time_ns)});
    for (const auto& [type, ns] : totals.ns_by_op_type) {
      if (ns > 0) ops.rows.push_back({type, Share(ns, interval.time_ns), name});
    }
  }
  SortByColumn(models, 1);
  SortByColumn(ops, 1);
  return {std::move(models), std::move(ops)};
}

}  // namespace

class Watch::Reader {
 public:
  explicit Reader(const std::string& path) : timeline(path) {}

  RunningTotals CatchUp() {
    follower_.CatchUp();
    return visitor_.Totals(timeline);
  }

  profiler::Timeline timeline;

 private:
  TotalsVisitor visitor_;
  profiler::Timeline::Follower follower_{timeline, visitor_};
};

Watch::Watch(std::string path) : path_(std::move(path)), reader_(std::make_unique<Reader>(path_)) {}

Watch::~Watch() = default;

bool Watch::has_stopped() const { return reader_->timeline.complete(); }

View Watch::Look() {
  if (reader_->timeline.WasReplaced()) reader_ = std::make_unique<Reader>(path_);
  RunningTotals now = reader_->CatchUp();
  const bool is_whole = has_stopped() || now.start_unix_ns != seen_.start_unix_ns;
  const RunningTotals interval = Since(is_whole ? RunningTotals() : std::move(seen_), now);
  seen_ = std::move(now);

  View view{.lines = {fmt::format("{}: process {}, {} {}", path_, reader_->timeline.recording().process_id(),
                                  has_stopped() ? "stopped after" : "recorded for", FormatTime(seen_.time_ns))},
            .tables = TablesOf(interval)};
  if (interval.time_ns == 0) {
    view.lines.emplace_back("Nothing new has been recorded. The process is idle, or has ended without stopping.");
    return view;
  }
  view.lines.push_back(is_whole ? "The whole recording" : "The last " + FormatTime(interval.time_ns));
  if (interval.cpu_ns > 0) view.lines.back() += fmt::format(", using {:.2f} CPUs", interval.cpu_ns / interval.time_ns);
  if (interval.throttled_ns > 0) view.lines.back() += ", and throttled for " + FormatTime(interval.throttled_ns);
  if (interval.models.empty()) view.lines.emplace_back("No model has run yet.");
  return view;
}

}  // namespace scull::core
