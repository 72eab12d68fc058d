#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "platform/text.h"
#include "report/import/foreign.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

std::string Headline(const Analysis& analysis) {
  std::string text = fmt::format("Summary: {} in {}", Count(analysis.events.steps.count(), "step"),
                                 FormatTime(analysis.budget.wall_ns));
  if (analysis.models.size() > 1) text += ", of " + Count(analysis.models.size(), "model");
  if (analysis.models.size() == 1 && !analysis.models[0].name.empty()) text += ", of " + analysis.models[0].name;
  if (analysis.files.size() > 1)
    text += fmt::format(", summed over {} {}", analysis.files.size(), analysis.job.ranks.empty() ? "files" : "ranks");
  if (!analysis.plans.empty()) {
    const proto::Plan& plan = *analysis.plans[0].plan;
    if (plan.places() > 1) text += fmt::format(", with {} places, each", plan.places());
    text += plan.places() > 1 ? " on " : ", on ";
    text += plan.device() == "cpu"
                ? fmt::format("{} of {}", Count(plan.threads(), "thread"), analysis.recording().cpu_model())
                : plan.device();
  }
  return text;
}

Table BudgetTable(const Budget& budget) {
  Table table{
      "budget",
      "",
      {{"name", "Wall time"}, {"total_us", "Time", Unit::kTime}, {"share", "Share", Unit::kShare}, {"", "What it is"}}};
  for (size_t part = 0; part < budget.parts.size(); ++part) {
    const double ns = budget.parts[part];
    if (ns > 0 || part == static_cast<size_t>(Part::kUnexplained))
      table.rows.push_back({kPartTexts[part].key, ns, Share(ns, budget.wall_ns), kPartTexts[part].meaning});
  }
  std::ranges::stable_sort(table.rows, std::greater(),
                           [](const std::vector<TableCell>& row) { return std::get<double>(row[1].value); });
  return table;
}

void NoteSlowestStep(const Analysis& analysis, std::vector<std::string>& notes) {
  const ModelTimes* model = analysis.ModelOfSlowestStep();
  if (model == nullptr || model->slowest.excess_ns() <= model->slowest.like_ns) return;
  const double excess_ns = model->slowest.excess_ns();
  const auto [op, op_ns] = CauseOfSlowestStep(analysis);
  const double wait_ns = std::min<double>(model->slowest.sample->cpu_wait_ns, excess_ns);
  const std::string cause = wait_ns > std::max(op_ns, excess_ns / 4)
                                ? fmt::format("{} of it waiting for a CPU", FormatTime(wait_ns))
                            : op != nullptr ? fmt::format("{} of it in {}", FormatTime(op_ns), LabelOf(*op))
                                            : "in no op in particular";
  notes.push_back(fmt::format("The slowest {}{} took {} more than the median{}, {}.",
                              model->sizes.empty() ? "steady step" : "step for its size",
                              analysis.models.size() > 1 ? ", of " + NameOf(*model) + "," : "", FormatTime(excess_ns),
                              model->sizes.empty() ? "" : " of its like", cause));
}

void NoteUsage(const Analysis& analysis, std::vector<std::string>& notes) {
  const proto::Totals::Usage& usage = analysis.usage;
  if (usage.cpu_ns() == 0) return;
  notes.push_back(fmt::format("The whole process used {} of CPU time, was preempted {}, and had {}.",
                              FormatTime(static_cast<double>(usage.cpu_ns())),
                              Count(usage.involuntary_switches(), "time"),
                              Count(usage.minor_faults() + usage.major_faults(), "page fault")));
  if (usage.major_faults() > 0) notes.back() += fmt::format(" {} of those read from a disk.", usage.major_faults());
}

void NoteMachine(const Analysis& analysis, std::vector<std::string>& notes) {
  if (analysis.plans.empty()) return;
  const proto::Plan& plan = *analysis.plans[0].plan;
  if (const int cpus = analysis.recording().cpu_count(); plan.threads() > cpus) {
    notes.push_back(fmt::format("{} shared {}, so an op's time may include waiting for one.",
                                Count(plan.threads(), "thread"), Count(cpus, "CPU")));
  }
  uint64_t subnormals = 0;
  for (const proto::Plan::Value& value : plan.values()) subnormals += value.subnormals();
  if (subnormals > 0) {
    notes.push_back(fmt::format("The parameters hold {}. This CPU takes {:.1f} times as long on them.",
                                Count(subnormals, "subnormal number"), analysis.recording().subnormal_slowdown()));
  }
}

void NotePrecision(const Analysis& analysis, std::vector<std::string>& notes) {
  std::set<std::string> asked;
  double flops = 0;
  double int8 = 0;
  double bfloat16 = 0;
  for (const OpTime& op : analysis.op_times) {
    if (op.planned.node == nullptr) continue;
    if (!op.planned.plan->precision().empty()) asked.insert(op.planned.plan->precision());
    const double own = static_cast<double>(op.planned.node->flops()) * static_cast<double>(op.calls);
    flops += own;
    int8 += own * op.planned.node->int8_share();
    bfloat16 += own * op.planned.node->bfloat16_share();
  }
  if (int8 > 0) notes.push_back(PercentText(Share(int8, flops)) + " of the FLOPs were done in int8.");
  if (bfloat16 > 0) notes.push_back(PercentText(Share(bfloat16, flops)) + " of the FLOPs were done in bfloat16.");
  for (const auto& [name, done] : {std::pair("int8", int8), std::pair("bfloat16", bfloat16)}) {
    if (asked.contains(name) && done == 0)
      notes.push_back(fmt::format("{} was asked for, but no layer is faster in it on this CPU, so float32 ran.", name));
  }
}

std::vector<std::string> Notes(const Analysis& analysis) {
  std::vector<std::string> notes;
  const StepTimes& steps = analysis.events.steps;
  if (analysis.events.state == profiler::State::kGpu && analysis.gpu.busy_ns() == 0) {
    notes.emplace_back(
        "The state is GPU, and nothing ran on one, so each Total in the events table is 0. Record with the state All, "
        "or run the model on a GPU.");
  }
  if (steps.count() > 0 && steps.steady().count + steps.of(profiler::StepKind::kNewShape).count == 0)
    notes.emplace_back("No step was steady, so these are mostly one-off costs. Record more steps.");
  NoteRanks(analysis.job, notes);
  NoteSlowestStep(analysis, notes);
  NoteMachine(analysis, notes);
  NotePrecision(analysis, notes);
  NoteUsage(analysis, notes);
  if (analysis.is_native()) {
    notes.push_back(fmt::format("Profiler: {} an event.", FormatTime(analysis.recording().event_cost_ns())));
    if (steps.steady().count > 0 && analysis.models.size() == 1 && analysis.models[0].sizes.empty())
      notes.back() += fmt::format(" Without it a steady step takes {}.", FormatTime(steps.steady().corrected_p50_ns));
  } else {
    const std::string_view producer = ProducerOf(analysis.files.front().timeline());
    notes.push_back(fmt::format("{} wrote this, and its own cost is not known. Ops that ran side by side count once.",
                                producer.empty() ? "Another profiler" : producer));
  }
  const std::vector<std::string> health = HealthLines(analysis.events.health);
  notes.insert(notes.end(), health.begin(), health.end());
  return notes;
}

std::vector<Table> TimeTables(const Analysis& analysis) {
  std::vector<Table> tables = {StepsTable(analysis), BudgetTable(analysis.budget), OneOffsTable(analysis)};
  if (!analysis.job.ranks.empty()) tables.insert(tables.begin() + 1, RanksTable(analysis.job));
  return tables;
}

std::string FindingsText(const Analysis& analysis, const TextLayout& layout) {
  const Findings findings = Diagnose(analysis);
  if (findings.empty())
    return layout.Paragraph("No findings: no known fault has a tenth of the wall time at stake.", "  ");
  std::string text;
  for (int number = 1; const Finding& finding : findings) {
    text += layout.Paragraph(
        fmt::format("{}. {}: {} at stake, {} of the wall time", number++, finding.kind, FormatTime(finding.at_stake_ns),
                    PercentText(Share(finding.at_stake_ns, analysis.budget.wall_ns))),
        "  ");
    text += layout.Paragraph(finding.evidence, "     ") + layout.Paragraph("Remedy: " + finding.remedy, "     ");
  }
  return text;
}

}  // namespace

Table FindingsTable(const Findings& findings) {
  Table table{"findings",
              "",
              {{"kind", "Finding"},
               {"subject", "Subject"},
               {"at_stake_us", "At stake", Unit::kTime},
               {"text", "Text"},
               {"remedy"}}};
  for (const Finding& finding : findings) {
    table.rows.push_back(
        {finding.kind, finding.subject, finding.at_stake_ns, finding.evidence + " " + finding.remedy, finding.remedy});
  }
  return table;
}

Table OneOffsTable(const Analysis& analysis) {
  const Budget& budget = analysis.budget;
  Table table{"one_offs", "", {{"name", "One-off costs"}, {"total_us", "Time", Unit::kTime}}};
  const auto add = [&](const char* name, double ns) {
    if (ns >= 1) table.rows.push_back({name, ns});
  };
  add("loading the model, before the recording", static_cast<double>(analysis.recording().load_ns()));
  add("compiling", budget[Part::kCompiling]);
  add("packing weights", budget[Part::kPacking]);
  add("the rest of cold steps: new pages, empty caches, constants",
      ColdStartNs(analysis) - (budget[Part::kCompiling] + budget[Part::kPacking] + budget[Part::kGpuSetUp]));
  add("starting the GPU, choosing its algorithms, and capturing graphs", budget[Part::kGpuSetUp]);
  add("binding new shapes", budget[Part::kBinding]);
  return table;
}

View SummaryView(const Analysis& analysis) {
  View view{.lines = Notes(analysis), .tables = TimeTables(analysis)};
  view.tables.insert(view.tables.begin(), {FindingsTable(Diagnose(analysis)), ModelsAndRangesTable(analysis)});
  if (const std::string longest = LongestModelText(analysis); !longest.empty())
    view.lines.insert(view.lines.begin(), longest);
  view.lines.insert(view.lines.begin(), Headline(analysis));
  return view;
}

std::string SummaryAsText(const Analysis& analysis, const TextLayout& layout) {
  std::string text = AsText(View{.lines = {Headline(analysis)}}, layout) + "\n";
  if (const std::string longest = LongestModelText(analysis); !longest.empty())
    text += layout.Paragraph(longest, "  ") + "\n";
  if (const Table models = ModelsAndRangesTable(analysis); !models.rows.empty()) text += AsText(models, layout) + "\n";
  text += FindingsText(analysis, layout) + "\n";
  for (const Table& table : TimeTables(analysis)) text += table.rows.empty() ? "" : AsText(table, layout) + "\n";
  for (const std::string& note : Notes(analysis)) text += layout.Paragraph(note, "  ");
  return text;
}

}  // namespace scull::core
