#include "report/analysis/analysis.h"

#include <algorithm>
#include <numeric>

#include "platform/error.h"
#include "platform/text.h"
#include "report/share.h"

namespace scull::core {
namespace {

void AddUsage(const proto::Totals::Usage& added, proto::Totals::Usage& sum) {
  sum.set_cpu_ns(sum.cpu_ns() + added.cpu_ns());
  sum.set_voluntary_switches(sum.voluntary_switches() + added.voluntary_switches());
  sum.set_involuntary_switches(sum.involuntary_switches() + added.involuntary_switches());
  sum.set_minor_faults(sum.minor_faults() + added.minor_faults());
  sum.set_major_faults(sum.major_faults() + added.major_faults());
  // Processes mostly share their control group.
  sum.set_throttled_periods(std::max(sum.throttled_periods(), added.throttled_periods()));
  sum.set_throttled_ns(std::max(sum.throttled_ns(), added.throttled_ns()));
}

StepTimes StepsOfAll(std::span<const ModelTimes> models) {
  if (models.size() == 1) return models[0].steps;
  StepTimes all;
  std::array<std::vector<const StepSample*>, std::tuple_size_v<decltype(all.groups)>> by_kind;
  for (const ModelTimes& model : models) {
    for (size_t kind = 0; kind < by_kind.size(); ++kind) AddTotals(model.steps.groups[kind], all.groups[kind]);
    for (const StepSample* sample : model.samples) by_kind[static_cast<size_t>(sample->kind)].push_back(sample);
  }
  for (size_t kind = 0; kind < by_kind.size(); ++kind) SetPercentiles(by_kind[kind], all.groups[kind]);
  return all;
}

}  // namespace

// Each file is read twice, since an op's calls can be told apart only once it is known which steps were unusual.
Analysis::Analysis(std::span<const std::string> paths, const AnalysisOptions& options) {
  for (const std::string& path : paths) {
    const profiler::State own = files.emplace_back(path).timeline().state();
    const profiler::State state = files.front().timeline().state();
    Require(own == state, "{}: was recorded in the state {} and {} in {}; report them one at a time", Printable(path),
            Spelling(own), Printable(paths[0]), Spelling(state));
  }
  ListModels(options.model);

  EventCollector collector(files.front().timeline(), options.sorted_key);
  std::vector<Budgets> budgets;
  for (const ProfileFile& file : files) {
    const auto steps = MeasureSteps(file.timeline());
    const auto parts = MeasureBudgets(file.timeline());
    const auto rows = collector.Add(file.timeline());
    Visitors all({steps.get(), parts.get(), rows.get()});
    file.timeline().Replay(all);
    steps_.push_back(steps->Finish());
    budget.Add(budgets.emplace_back(parts->Finish()).whole);
    rows->Finish();
    AddUsage(file.timeline().totals().usage(), usage);
  }
  SumModels(budgets);
  events = collector.Finish();
  events.steps = StepsOfAll(models);

  if (const ModelTimes* model = ModelOfSlowestStep()) {
    const StepSample& step = *model->slowest.sample;
    steps_[0].unusual.slowest = {step.start_ns, step.start_ns + static_cast<uint64_t>(step.ns)};
  }
  RankCollector ranks;
  for (size_t index = 0; const ProfileFile& file : files) {
    const UnusualSteps& unusual = steps_[index].unusual;
    ranks.Add(file.timeline(), unusual, budgets[index++].whole);
    AddOpTimes(file.timeline(), unusual, op_times);
    gpu.Add(file.timeline(), unusual);
  }
  job = ranks.Finish();
  // A lone model is the same as that of another profile, whatever each is called.
  ops = GroupOps(op_times, [&](const OpTime& op) {
    const ModelTimes* model = ModelOf(op);
    return model == nullptr ? op.planned.plan->program() : models.size() > 1 ? model->name : "";
  });
  plans = TimePlans(op_times);
}

// The last of `models` is for the steps of no known model.
void Analysis::ListModels(const std::string& only) {
  std::map<profiler::Model, int> indices;
  for (const ProfileFile& file : files) {
    std::vector<int>& own = models_by_file_[&file.timeline()];
    for (const profiler::Model& model : file.timeline().models()) {
      const auto [entry, is_new] = indices.try_emplace(model, models.size());
      if (is_new) models.push_back({model.name, model.path});
      own.push_back(entry->second);
    }
  }
  NameApart(models);
  if (!only.empty()) {
    const size_t chosen = ChooseModel(models, only);
    for (ProfileFile& file : files) {
      const std::vector<int>& own = models_by_file_[&file.timeline()];
      file.timeline().KeepOnly(static_cast<int>(std::ranges::find(own, chosen) - own.begin()));
    }
  }
  models.emplace_back();
}

void Analysis::SumModels(std::span<const Budgets> budgets) {
  for (size_t index = 0; const ProfileFile& file : files) {
    const std::vector<int>& own = models_by_file_[&file.timeline()];
    const auto model_at = [&](int model) -> ModelTimes& { return model >= 0 ? models[own[model]] : models.back(); };
    const Steps& steps = steps_[index];
    for (const StepSample& sample : steps.samples) model_at(sample.model).samples.push_back(&sample);
    for (int model = profiler::kNoModel; model < std::ssize(own); ++model) {
      ModelTimes& times = model_at(model);
      for (size_t kind = 0; kind < times.steps.groups.size(); ++kind)
        AddTotals(steps.totals[model + 1].groups[kind], times.steps.groups[kind]);
      if (model == profiler::kNoModel) continue;
      std::ranges::transform(times.parts, budgets[index].by_model[model], times.parts.begin(), std::plus());
      std::ranges::transform(times.unsettled_parts, budgets[index].unsettled_by_model[model],
                             times.unsettled_parts.begin(), std::plus());
    }
    ++index;
  }
  double total_ns = 0;
  for (ModelTimes& model : models) {
    Summarise(model);
    total_ns += model.all.total_ns;
  }

  std::vector<int> order(models.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int index) { return models[index].all.count == 0; });
  std::ranges::stable_sort(order, std::greater(), [&](int index) { return models[index].all.total_ns; });
  std::vector<int> new_index(models.size(), -1);
  std::vector<ModelTimes> sorted;
  for (const int index : order) {
    new_index[index] = static_cast<int>(sorted.size());
    ModelTimes& model = sorted.emplace_back(std::move(models[index]));
    model.share = Share(model.all.total_ns, total_ns);
  }
  models = std::move(sorted);
  for (auto& [timeline, own] : models_by_file_) {
    for (int& index : own) index = new_index[index];
  }
}

const ModelTimes* Analysis::ModelAt(const profiler::Timeline& timeline, int model) const {
  const int index = model == profiler::kNoModel ? -1 : models_by_file_.at(&timeline)[model];
  return index >= 0 ? &models[index] : nullptr;
}

const ModelTimes* Analysis::ModelOf(const profiler::Timeline& timeline, const proto::Plan& plan) const {
  return ModelAt(timeline, timeline.ModelOf(plan));
}

const ModelTimes* Analysis::ModelOf(const OpTime& op) const {
  return op.planned.plan != nullptr ? ModelOf(*op.timeline, *op.planned.plan) : nullptr;
}

const ModelTimes* Analysis::ModelOfSlowestStep() const {
  if (files.size() > 1 || models.empty()) return nullptr;  // It would be a different step in each.
  const ModelTimes& model =
      *std::ranges::max_element(models, {}, [](const ModelTimes& each) { return each.slowest.excess_ns(); });
  return model.slowest.sample != nullptr ? &model : nullptr;
}

}  // namespace scull::core
