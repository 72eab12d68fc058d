#include "report/analysis/models.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "platform/error.h"
#include "platform/text.h"
#include "report/share.h"

namespace scull::core {
namespace {

using Samples = std::vector<const StepSample*>;

constexpr size_t kMostSizeGroups = 4;
constexpr size_t kLeastOfOneShape = 3;
constexpr double kTailFactor = 2;
constexpr double kLeastWaitShare = 0.02;

struct Shaped {
  const proto::Plan* plan = nullptr;
  Samples samples;
};

StepGroup GroupOf(const Samples& samples) {
  StepGroup group;
  for (const StepSample* sample : samples)
    AddTotals(
        {.count = sample->count, .total_ns = sample->ns * static_cast<double>(sample->count), .max_ns = sample->ns},
        group);
  SetPercentiles(samples, group);
  return group;
}

// The smallest first. A shape that is planned again has several plans, and so does one with several lists of fetches.
std::vector<Shaped> ByShapes(const Samples& warm) {
  std::map<std::tuple<double, std::vector<int64_t>, int>, Shaped> by_key;
  std::unordered_map<const proto::Plan*, Shaped*> by_plan;
  for (const StepSample* sample : warm) {
    if (sample->plan == nullptr) continue;
    Shaped*& shaped = by_plan[sample->plan];
    if (shaped == nullptr) {
      std::vector<int64_t> sizes;
      for (const uint32_t feed : sample->plan->feeds()) {
        const auto& shape = sample->plan->values(static_cast<int>(feed)).shape();
        sizes.insert(sizes.end(), shape.begin(), shape.end());
      }
      shaped = &by_key[{ElementsFed(*sample->plan), sizes, sample->plan->values_size()}];
      shaped->plan = sample->plan;
    }
    shaped->samples.push_back(sample);
  }
  std::vector<Shaped> shapes;
  shapes.reserve(by_key.size());
  for (auto& [key, shaped] : by_key) shapes.push_back(std::move(shaped));
  return shapes;
}

void JudgeAgainst(double like_ns, const Samples& samples, ModelTimes& model) {
  const bool has_waited = model.part(Part::kWaitingForCpu) > kLeastWaitShare * model.all.total_ns;
  for (const StepSample* sample : samples) {
    const SlowStep step{sample, like_ns};
    if (sample->start_ns != UINT64_MAX && step.excess_ns() > model.slowest.excess_ns()) model.slowest = step;
    // An aggregate does not say which of its steps waited, so those that it holds are judged only if few did.
    const bool may_have_waited = sample->start_ns == UINT64_MAX && has_waited;
    // Planning for a new shape is a cost of its own.
    if (may_have_waited || sample->kind != profiler::StepKind::kSteady) continue;
    if (sample->ns - sample->cpu_wait_ns <= kTailFactor * like_ns) continue;
    model.tail.count += sample->count;
    model.tail.excess_ns += static_cast<double>(sample->count) * (step.excess_ns() - sample->cpu_wait_ns);
  }
}

void AddSizeGroup(std::span<const Shaped> shapes, ModelTimes& model) {
  Samples samples;
  std::vector<float> rates;
  for (const Shaped& shaped : shapes) {
    const double elements = ElementsFed(*shaped.plan);
    samples.insert(samples.end(), shaped.samples.begin(), shaped.samples.end());
    for (const StepSample* sample : shaped.samples) rates.push_back(static_cast<float>(Share(sample->ns, elements)));
  }
  // Of two in the middle it takes the later, as the steps' percentiles do.
  const auto median = rates.begin() + std::ssize(rates) / 2;
  std::ranges::nth_element(rates, median);
  const SizeGroup& group =
      model.sizes.emplace_back(SizeGroup{shapes.front().plan, shapes.back().plan, GroupOf(samples), *median});
  for (const Shaped& shaped : shapes) {
    // Small inputs cost more for each element, so none is expected to beat the group's median.
    const double by_size_ns = std::max(group.steps.p50_ns, group.ns_per_element * ElementsFed(*shaped.plan));
    JudgeAgainst(shaped.samples.size() >= kLeastOfOneShape ? GroupOf(shaped.samples).p50_ns : by_size_ns,
                 shaped.samples, model);
  }
}

// The last `count` parts of the path before its file's name, or with 0 that name.
std::string PartsOf(const std::filesystem::path& path, int count) {
  if (count == 0) return path.stem();
  std::filesystem::path parts;
  std::filesystem::path rest = path.parent_path();
  for (; count > 0 && rest.has_relative_path(); --count, rest = rest.parent_path())
    parts = parts.empty() ? rest.filename() : rest.filename() / parts;
  return parts;
}

}  // namespace

double ElementsFed(const proto::Plan& plan) {
  double total = 0;
  for (const uint32_t feed : plan.feeds()) {
    double elements = 1;
    for (const int64_t size : plan.values(static_cast<int>(feed)).shape()) elements *= static_cast<double>(size);
    total += std::clamp(elements, 0.0, 1e18);
  }
  return total;
}

void NameApart(std::span<ModelTimes> models) {
  constexpr int kMostParts = 3;
  std::map<std::string, std::vector<ModelTimes*>> by_name;
  for (ModelTimes& model : models) by_name[model.name].push_back(&model);
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() == 1) continue;
    const auto are_apart_by = [&, &all = namesakes](int count) {
      std::set<std::string> parts;
      for (const ModelTimes* model : all) parts.insert(model->path.starts_with('/') ? PartsOf(model->path, count) : "");
      return parts.size() == all.size();
    };
    int count = 0;
    while (count <= kMostParts && !are_apart_by(count)) ++count;
    for (int number = 1; ModelTimes * model : namesakes) {
      model->name = count <= kMostParts ? fmt::format("{} ({})", name, PartsOf(model->path, count))
                                        : fmt::format("{} {}", name, number++);
    }
  }
}

void Summarise(ModelTimes& model) {
  std::array<Samples, std::tuple_size_v<decltype(model.steps.groups)>> by_kind;
  Samples warm;
  for (const StepSample* sample : model.samples) {
    by_kind[static_cast<size_t>(sample->kind)].push_back(sample);
    if (sample->is_warm()) warm.push_back(sample);
  }
  for (size_t kind = 0; kind < by_kind.size(); ++kind) {
    SetPercentiles(by_kind[kind], model.steps.groups[kind]);
    AddTotals(model.steps.groups[kind], model.all);
  }
  SetPercentiles(warm.empty() ? model.samples : warm, model.all);

  const std::vector<Shaped> shapes = ByShapes(warm);
  if (shapes.size() <= 1) {
    // If an aggregate holds other shapes than these, nothing says which of its steps had them.
    const Samples& steady = by_kind[static_cast<size_t>(profiler::StepKind::kSteady)];
    const bool had_others = model.steps.of(profiler::StepKind::kNewShape).count > 0;
    if (!had_others) return JudgeAgainst(model.steps.steady().p50_ns, steady, model);
    if (!shapes.empty()) JudgeAgainst(GroupOf(shapes[0].samples).p50_ns, shapes[0].samples, model);
    return;
  }
  const size_t groups = std::min(shapes.size(), kMostSizeGroups);
  for (size_t group = 0; group < groups; ++group) {
    const size_t first = shapes.size() * group / groups;
    AddSizeGroup(std::span(shapes).subspan(first, shapes.size() * (group + 1) / groups - first), model);
  }
}

size_t ChooseModel(std::span<const ModelTimes> models, const std::string& wanted) {
  std::error_code ignored;
  const std::filesystem::path path = (std::filesystem::absolute(wanted, ignored) / "").lexically_normal().parent_path();
  const auto has_name = [&](const ModelTimes& model) { return model.name == wanted; };
  const auto has_path = [&](const ModelTimes& model) {
    const std::filesystem::path own = model.path;
    return own == path || own.parent_path() == path || own == wanted || profiler::NameByFolder(own) == wanted;
  };
  const auto has_part = [&](const ModelTimes& model) { return model.name.find(wanted) != std::string::npos; };
  for (const auto fits : std::array<FunctionRef<bool(const ModelTimes&)>, 3>{has_name, has_path, has_part}) {
    if (std::ranges::count_if(models, fits) == 1) return std::ranges::find_if(models, fits) - models.begin();
  }
  std::vector<std::string> names;
  for (const ModelTimes& model : models) {
    if (!model.name.empty()) names.push_back(model.name);
  }
  Require(!names.empty(), "the profile names no model, so {} cannot be chosen; leave that out", Quote(wanted));
  Fail("{} is {} of the profile's models; choose one of {}", Quote(wanted),
       std::ranges::any_of(models, has_part) ? "more than one" : "none", QuoteAll(names, 20));
}

}  // namespace scull::core
