// What makes the model the first level of the views of ops, layers and plans.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

constexpr size_t kMostPartsInText = 6;

// The flags that choose the other models, the longest first.
std::string OtherModelsText(std::span<const ModelOps> others) {
  std::vector<std::string> flags;
  for (const ModelOps& own : others) {
    if (own.model != nullptr && flags.size() < kMostPartsInText)
      flags.push_back(fmt::format("{} ({})", ModelFlag(*own.model), PercentText(own.model->share)));
  }
  return Join(flags, " or ");
}

}  // namespace

std::string ModelFlag(const ModelTimes& model) {
  if (model.name.find_first_of(" !\"#$&'()*;<>?[\\]`{|}~") == std::string::npos) return "--model=" + model.name;
  std::string flag = "--model='";
  for (const char letter : model.name) flag += letter == '\'' ? "'\\''" : std::string(1, letter);
  return flag + "'";
}

View ViewByModel(const Analysis& analysis, View (*make)(const Analysis&, const ModelOps&)) {
  const std::vector<ModelOps> models = OpsByModel(analysis);
  View view;
  for (const ModelOps& own : models) {
    View& part = view.parts.emplace_back(make(analysis, own));
    part.model = own.model != nullptr ? own.model->name : "";
    if (models.size() > 1 || !part.model.empty()) part.title += ": " + (part.model.empty() ? "(no model)" : part.model);
    for (Table& table : part.tables) {
      if (view.parts.size() > kMostPartsInText) table.rows_in_text = 0;
    }
  }
  if (models.size() < 2) return view;
  view.lines = {fmt::format("{}, the longest first. Shares are of each one's ops. For more of one, add {}.",
                            Count(models.size(), "model"), ModelFlag(*models[0].model))};
  if (models.size() > kMostPartsInText) {
    view.lines.push_back(fmt::format("Only the first {} are here. JSON and CSV have all, or add {}.", kMostPartsInText,
                                     OtherModelsText(std::span(models).subspan(kMostPartsInText))));
  }
  return view;
}

View ViewOfMainPlan(const Analysis& analysis, std::string_view view, View (*make)(const Analysis&, const TimedPlan&)) {
  std::vector<ModelOps> models = OpsByModel(analysis);
  std::erase_if(models, [](const ModelOps& own) { return own.plan == nullptr; });
  if (models.empty()) return {.missing = NoPlanText(analysis, view)};
  const ModelTimes* model = models[0].model;
  View made = make(analysis, *models[0].plan);
  made.facts.push_back({"model", Unit::kText, model != nullptr ? TableCell(model->name) : TableCell()});
  if (const std::string others = OtherModelsText(std::span(models).subspan(1)); !others.empty()) {
    made.lines.insert(made.lines.begin(), fmt::format("This is {}, with {} of the models' time. For another, add {}.",
                                                      model->name, PercentText(model->share), others));
  }
  return made;
}

}  // namespace scull::core
