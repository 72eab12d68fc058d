#include "report/live/prometheus.h"

#include <fmt/core.h>

#include "platform/profiler/step_lengths.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using profiler::kLatencyBoundsNs;
using profiler::StepKind;

constexpr double kNsPerSecond = 1e9;

std::string ModelLabel(const ModelTimes& model) {
  std::string label = "model=\"";
  for (const char c : Printable(model.name)) {
    if (c == '\\' || c == '"') label += '\\';
    label += c;
  }
  return label + "\"";
}

void BeginFamily(std::string_view name, std::string_view type, std::string_view help, TextSink sink) {
  sink(fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type));
}

void WriteStepCounts(const ModelTimes& model, TextSink sink) {
  for (const StepKind kind : {StepKind::kSteady, StepKind::kNewShape, StepKind::kCold, StepKind::kFailed}) {
    sink(fmt::format("scull_steps_total{{{},kind=\"{}\"}} {}\n", ModelLabel(model),
                     NameOfStepKind(static_cast<uint32_t>(kind)), model.steps.of(kind).count));
  }
}

void WriteHistogram(const ModelTimes& model, TextSink sink) {
  std::array<uint64_t, kLatencyBoundsNs.size() + 1> counts{};
  for (const StepSample* sample : model.samples) {
    if (sample->kind != kRunningStep) counts[profiler::LatencyBucket(sample->ns)] += sample->count;
  }
  const std::string label = ModelLabel(model);
  uint64_t count = 0;
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) {
    count += counts[bucket];
    const std::string bound =
        bucket < kLatencyBoundsNs.size() ? fmt::format("{}", kLatencyBoundsNs[bucket] / kNsPerSecond) : "+Inf";
    sink(fmt::format("scull_step_duration_seconds_bucket{{{},le=\"{}\"}} {}\n", label, bound, count));
  }
  const double ns = model.all.total_ns - model.steps.of(kRunningStep).total_ns;
  sink(fmt::format("scull_step_duration_seconds_sum{{{}}} {:.6f}\n", label, ns / kNsPerSecond));
  sink(fmt::format("scull_step_duration_seconds_count{{{}}} {}\n", label, count));
}

// A ring forgets the gaps between events, and the roles of old plans' ops. Time would then move between those parts.
Part LastingPart(Part part) {
  if (part == Part::kLayoutMoves || part == Part::kTransfers) return Part::kOps;
  return part == Part::kUnexplained ? Part::kDispatch : part;
}

void WriteParts(const ModelTimes& model, TextSink sink) {
  PartTimes parts{};
  for (size_t part = 0; part < parts.size(); ++part)
    parts[static_cast<size_t>(LastingPart(static_cast<Part>(part)))] += model.parts[part] - model.unsettled_parts[part];
  for (size_t part = 0; part < parts.size(); ++part) {
    // A series that begins with a value would hide that first rise from an alert, and this one is worth alerting on.
    if (parts[part] <= 0 && static_cast<Part>(part) != Part::kWaitingForCpu) continue;
    sink(fmt::format("scull_step_budget_seconds_total{{{},part=\"{}\"}} {:.6f}\n", ModelLabel(model),
                     kPartTexts[part].key, std::max(parts[part], 0.0) / kNsPerSecond));
  }
}

}  // namespace

void WritePrometheus(const Analysis& analysis, TextSink sink) {
  BeginFamily("scull_steps_total", "counter", "Runs of a model that have ended.", sink);
  for (const ModelTimes& model : analysis.models) WriteStepCounts(model, sink);
  BeginFamily("scull_step_duration_seconds", "histogram", "How long a run of a model took.", sink);
  for (const ModelTimes& model : analysis.models) WriteHistogram(model, sink);
  BeginFamily("scull_step_budget_seconds_total", "counter", "Where the time in a model's runs went.", sink);
  for (const ModelTimes& model : analysis.models) WriteParts(model, sink);
  BeginFamily("scull_cpu_throttled_seconds_total", "counter", "How long a CPU quota held the process's group up.",
              sink);
  sink(fmt::format("scull_cpu_throttled_seconds_total {:.6f}\n",
                   static_cast<double>(analysis.usage.throttled_ns()) / kNsPerSecond));
}

}  // namespace scull::core
