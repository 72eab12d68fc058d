#include "report/analysis/op_times.h"

#include <algorithm>
#include <unordered_map>

#include "platform/profiler/well_known.h"
#include "report/events/events_report.h"
#include "report/import/foreign.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;
using Name = proto::EventName;

constexpr size_t kMostSamples = 1024;

class OpVisitor final : public profiler::EventVisitor {
 public:
  OpVisitor(const profiler::Timeline& timeline, const UnusualSteps& unusual, OpTimes& ops)
      : timeline_(timeline), unusual_(unusual), ops_(ops) {
    for (const auto& activity : timeline.device().activities()) {
      launched_ns_[activity.launch()] +=
          static_cast<double>(activity.end_ns() - std::min(activity.start_ns(), activity.end_ns()));
    }
  }

  void Begin(const TimelineEvent& event) override {
    std::vector<Open>& open = OpenOn(event.thread);
    open.emplace_back();
    const Open& outer = open[open.size() - 2];
    const bool in_op = outer.entry != nullptr && !outer.entry->op->is_range();
    const bool owns = (event.Is(Name::OP) || (event.Is(Name::RANGE) && !in_op &&
                                              !(is_foreign_ && HoldsPythonCalls(timeline_, event.thread)))) &&
                      open.size() - 1 <= kDeepestRow;
    Open& opened = open.back();
    opened.entry = owns ? &Find(event, outer.entry) : outer.entry;
    opened.owns = owns;
    opened.node = event.node;
    opened.in_loop = outer.in_loop;
    opened.is_loop = event.Is(Name::DETAIL) && !outer.in_loop && event.name->text() == profiler::kLoopName;
    opened.in_loop |= opened.is_loop;
    // What is within a step is as steady as that.
    opened.in_step = outer.in_step || event.Is(Name::STEP);
    opened.is_steady =
        event.aggregated != nullptr || (outer.in_step ? outer.is_steady : !unusual_.IsUnsteadyAt(event.start_ns));
    if (owns && opened.is_steady && !opened.entry->op->is_steady) ForgetUnsteadyCalls(*opened.entry);
  }

  void End(const TimelineEvent& event) override {
    std::vector<Open>& open = OpenOn(event.thread);
    const Open closed = open.back();
    open.pop_back();
    const auto ns = static_cast<double>(event.length_ns());
    const bool is_overhead = event.Is(Name::STEP) || IsProfilersWork(timeline_, event, open.back().node) ||
                             (event.Is(Name::DETAIL) && event.name->text() != profiler::kLoopName);
    open.back().not_own_ns += closed.owns || is_overhead ? ns : closed.not_own_ns;
    if (closed.entry == nullptr) return;
    OpTime& op = *closed.entry->op;
    const bool is_typical = closed.is_steady == op.is_steady;
    if (closed.is_loop && is_typical && event.calls() > 0) {
      op.loops[event.outcome].ns += ns - closed.not_own_ns;
      op.loops[event.outcome].count += static_cast<double>(event.calls());
    }
    if (!closed.owns) return;
    const double own_ns = ns - closed.not_own_ns;
    op.calls += event.calls();
    if (event.aggregated == nullptr) ++op.kept_calls;
    op.host_ns += own_ns;
    if (event.aggregated == nullptr && unusual_.slowest.Contains(event.start_ns)) op.slowest_step_ns += own_ns;
    if (!is_typical) return;
    op.typical_calls += event.calls();
    op.typical_host_ns += own_ns;
    if (event.aggregated == nullptr) AddSample(*closed.entry, own_ns);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    Entry* entry = OpenOn(thread).back().entry;
    if (const auto launched = launched_ns_.extract(launch); launched && entry != nullptr && launch != 0)
      entry->op->gpu_ns += launched.mapped();
  }

 private:
  struct Entry {
    OpTime* op = nullptr;
    uint64_t stride = 1;  // Between the calls that are sampled.
    uint64_t seen = 0;
  };
  struct Open {
    Entry* entry = nullptr;  // Of the innermost op or range.
    bool owns = false;       // Whether it is that one.
    uint32_t node = 0;
    bool in_loop = false;
    bool is_loop = false;
    bool in_step = false;
    bool is_steady = true;
    double not_own_ns = 0;
  };

  struct Thread {
    std::vector<Open> open = {Open()};
  };

  std::vector<Open>& OpenOn(uint32_t thread) { return threads_[thread].open; }

  Entry& EntryOf(const profiler::PlannedNode& planned) {
    if (std::exchange(last_plan_, planned.plan) != planned.plan) {
      last_entries_ = &by_plan_[planned.plan];
      last_entries_->resize(planned.plan->nodes_size());
    }
    return (*last_entries_)[planned.index];
  }

  // An event is mostly in the same place as the last of its name.
  Entry& EntryOf(const TimelineEvent& event, const OpTime* parent) {
    Entry*& last = last_by_name_.Of(event, [] { return static_cast<Entry*>(nullptr); });
    if (last == nullptr || last->op->parent != parent) last = &by_place_[{parent, event.name}];
    return *last;
  }

  Entry& Find(const TimelineEvent& event, const Entry* outer) {
    const profiler::PlannedNode planned = event.planned;
    const OpTime* parent = outer != nullptr ? outer->op : nullptr;
    Entry& entry = planned.node != nullptr ? EntryOf(planned) : EntryOf(event, parent);
    if (entry.op == nullptr) entry.op = &ops_.emplace_back(OpTime{&timeline_, event.name, planned, parent});
    return entry;
  }

  static void ForgetUnsteadyCalls(Entry& entry) {
    OpTime& op = *entry.op;
    op.is_steady = true;
    op.typical_calls = 0;
    op.typical_host_ns = 0;
    op.samples.clear();
    op.loops.clear();
    entry = {&op};
  }

  static void AddSample(Entry& entry, double ns) {
    if (entry.seen++ % entry.stride != 0) return;
    std::vector<float>& samples = entry.op->samples;
    if (samples.size() == kMostSamples) {
      for (size_t i = 0; i < kMostSamples / 2; ++i) samples[i] = samples[2 * i];
      samples.resize(kMostSamples / 2);
      entry.stride *= 2;
    }
    samples.push_back(static_cast<float>(std::max(ns, 0.0)));
  }

  const profiler::Timeline& timeline_;
  const bool is_foreign_ = IsForeign(timeline_);
  const UnusualSteps& unusual_;
  OpTimes& ops_;
  PerThread<Thread> threads_;
  std::unordered_map<const proto::Plan*, std::vector<Entry>> by_plan_;
  const proto::Plan* last_plan_ = nullptr;
  std::vector<Entry>* last_entries_ = nullptr;
  std::map<std::pair<const OpTime*, const Name*>, Entry> by_place_;
  PerName<Entry*> last_by_name_;
  std::unordered_map<uint32_t, double> launched_ns_;
};

}  // namespace

double Quantile(std::vector<float> values, double fraction) {
  if (values.empty()) return 0;
  const auto at = values.begin() + static_cast<int64_t>(fraction * static_cast<double>(values.size() - 1) + 0.25);
  std::ranges::nth_element(values, at);
  return *at;
}

double OpTime::median_ns() const {
  if (gpu_ns > 0) return gpu_ns / static_cast<double>(std::max<uint64_t>(kept_calls, 1));
  if (samples.empty())
    return std::max(typical_host_ns, 0.0) / static_cast<double>(std::max<uint64_t>(typical_calls, 1));
  return Quantile(samples, 0.5);
}

const std::string& OpTime::type() const {
  return planned.node != nullptr && !planned.node->type().empty() ? planned.node->type() : name->text();
}

void AddOpTimes(const profiler::Timeline& timeline, const UnusualSteps& unusual, OpTimes& ops) {
  OpVisitor visitor(timeline, unusual, ops);
  timeline.Replay(visitor);
}

}  // namespace scull::core
