// Work that a warm run with settled shapes would not do.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"

namespace scull::core {
namespace {

using profiler::StepKind;

// " of NAME" where there are several.
std::string OfModel(const Analysis& analysis, const ModelTimes& model) {
  return analysis.models.size() > 1 && !model.name.empty() ? " of " + model.name : "";
}

double ColdStartNs(const ModelTimes& model) {
  const StepGroup& cold = model.steps.of(StepKind::kCold);
  const StepGroup& steady = model.steps.steady();
  const double measured_ns = model.part(Part::kCompiling) + model.part(Part::kPacking);
  // With other shapes in the run, the cold step may simply have had the largest.
  if (cold.count == 0 || steady.count == 0 || model.steps.of(StepKind::kNewShape).count > 0) return measured_ns;
  return std::max(measured_ns, static_cast<double>(cold.count) * (cold.unhindered_p50_ns - steady.unhindered_p50_ns));
}

void FindColdStart(const Analysis& analysis, Findings& findings) {
  const StepTimes& steps = analysis.events.steps;
  const StepGroup& cold = steps.of(StepKind::kCold);
  std::string evidence =
      cold.count == 0 ? "" : fmt::format("{} took {}", Count(cold.count, "cold step"), FormatTime(cold.total_ns));
  if (cold.count > 0 && analysis.models.size() > 1) {
    const ModelTimes& most =
        *std::ranges::max_element(analysis.models, {}, [](const ModelTimes& model) { return ColdStartNs(model); });
    evidence +=
        fmt::format(", and those{} {}. ", OfModel(analysis, most), FormatTime(most.steps.of(StepKind::kCold).total_ns));
  } else if (cold.count > 0) {
    const bool has_like = steps.steady().count > 0 && analysis.models[0].sizes.empty();
    evidence += has_like ? fmt::format(", and a steady one takes {}. ", FormatTime(steps.steady().p50_ns)) : ". ";
  }
  evidence += fmt::format("Preparing the graph took {}", FormatTime(analysis.budget[Part::kCompiling]));
  if (const double ns = analysis.budget[Part::kPacking]; ns > 0) evidence += ", and packing weights " + FormatTime(ns);
  findings.push_back(
      {"cold_start", "first step", ColdStartNs(analysis), evidence + ".",
       "Keep the model loaded, and run one step before the first request. A longer run spreads this cost."});
}

// The first call to a GPU's runtime starts its context, whatever it was called for.
void FindGpuStartUp(const Analysis& analysis, Findings& findings) {
  std::vector<GpuRow> calls = analysis.gpu.ApiCalls();
  // A call that is shorter than the GPU's work may have been waiting for it.
  std::erase_if(calls, [&](const GpuRow& row) {
    return row.name.find("Sync") != std::string::npos || row.name.find("Memcpy") != std::string::npos ||
           static_cast<double>(row.max_ns) < analysis.gpu.busy_ns();
  });
  if (calls.empty()) return;
  double ns = 0;
  for (const GpuRow& row : calls) ns += static_cast<double>(row.max_ns);
  const GpuRow& longest = *std::ranges::max_element(calls, {}, &GpuRow::max_ns);
  findings.push_back(
      {"cold_start", longest.name, ns,
       fmt::format("One call of {} took {}, and all of the GPU's work {}. Such calls are probably starting the GPU or "
                   "a library.",
                   longest.name, FormatTime(static_cast<double>(longest.max_ns)), FormatTime(analysis.gpu.busy_ns())),
       "Keep the process alive, and run one step before the first request or the recording."});
}

void FindShapeChurn(const Analysis& analysis, const ModelTimes& model, Findings& findings) {
  const StepGroup& changed = model.steps.of(StepKind::kNewShape);
  if (changed.count < 2) return;
  const double share = static_cast<double>(changed.count) / static_cast<double>(model.all.count);
  double repeated_ns = model.part(Part::kBinding) + share * model.part(Part::kMemory);
  for (const OpTime& op : analysis.op_times) {
    if (op.planned.node != nullptr && op.planned.node->invariant() && op.planned.plan->block() == 0 &&
        analysis.ModelOf(op) == &model)
      repeated_ns += share * op.ns();
  }
  findings.push_back(
      {"shape_churn", "input shapes" + OfModel(analysis, model), repeated_ns,
       fmt::format("{} of the {} steps{} had shapes with no plan, and each spent about {} on making one.",
                   changed.count, model.all.count, OfModel(analysis, model),
                   FormatTime(repeated_ns / static_cast<double>(changed.count))),
       "Pad or resize the inputs to a few sizes, and send those of one size together."});
}

}  // namespace

double ColdStartNs(const Analysis& analysis) {
  double ns = 0;
  for (const ModelTimes& model : analysis.models) ns += ColdStartNs(model);
  return std::max(ns, analysis.budget[Part::kCompiling] + analysis.budget[Part::kPacking]);
}

void FindOneOffCosts(const Analysis& analysis, Findings& findings) {
  FindColdStart(analysis, findings);
  FindGpuStartUp(analysis, findings);
  for (const ModelTimes& model : analysis.models) FindShapeChurn(analysis, model, findings);
}

}  // namespace scull::core
