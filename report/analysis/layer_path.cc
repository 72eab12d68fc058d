#include "report/analysis/layer_path.h"

#include <algorithm>

#include "platform/text.h"

namespace scull::core {
namespace {

using Levels = std::vector<std::string>;

// Full paths grow with the square of the depth.
constexpr size_t kDeepestLayer = 32;
constexpr std::string_view kDigits = "0123456789";

LayerPath PathFrom(Levels levels, LayerSource source) {
  if (levels.empty()) return {};
  levels.resize(std::min(levels.size(), kDeepestLayer));
  return {std::move(levels), source};
}

Levels CommonScope(const proto::Plan::Node& node) {
  Levels common;
  Levels of_main_op;
  bool is_first = true;
  for (const proto::Plan::Origin& origin : node.origins()) {
    Levels own = Split(origin.name_scope(), '/');
    if (own.empty()) continue;
    // Paddle numbers these anew for each parameter.
    for (const char* scope : {"optimizer", "regularization"}) {
      if (std::string_view(own[0]).substr(0, own[0].find_last_not_of("_0123456789") + 1) == scope) own[0] = scope;
    }
    if (of_main_op.empty() && origin.type() == node.type()) of_main_op = {own[0]};
    if (std::exchange(is_first, false)) common = own;
    common.erase(std::ranges::mismatch(common, own).in1, common.end());
  }
  return common.empty() ? of_main_op : common;
}

// "fc_0" of "fc_0.w_0_moment1_0", "fc_0.tmp_2@GRAD" and the like, and "conv2_expand" of "conv2_expand_weights".
std::string_view WithoutRole(std::string_view name) {
  name = name.substr(0, name.find('@'));
  for (const std::string_view mark : {".w_", ".b_", ".tmp_"}) {
    if (const size_t at = name.find(mark); at != std::string::npos) return name.substr(0, at);
  }
  for (const std::string_view role : {"weights", "weight", "bias", "offset", "scale", "mean", "variance", "w", "b"}) {
    const size_t at = name.size() - std::min(name.size(), role.size() + 1);
    if (at > 0 && name.ends_with(role) && (name[at] == '_' || name[at] == '.')) return name.substr(0, at);
  }
  return name;
}

// People number their blocks, as in "res2c_branch2b" and "encoder_layer_0_ffn", so a level ends with a number. That in
// "conv2d_transpose_1" is not one.
Levels LevelsOfName(std::string name) {
  std::ranges::replace(name, '/', '.');
  Levels levels;
  for (const std::string& part : Split(name, '.')) {
    bool is_new_level = true;
    for (const std::string& word : Split(part, '_')) {
      const bool is_number = word.find_first_not_of(kDigits) == std::string::npos;
      if (levels.empty() || (is_new_level && !is_number)) {
        levels.push_back(word);
      } else {
        levels.back() += "_" + word;
      }
      is_new_level = word.find_first_of(kDigits) != std::string::npos && !word.ends_with("1d") &&
                     !word.ends_with("2d") && !word.ends_with("3d");
    }
  }
  return levels;
}

std::string_view NameOfLayer(const proto::Plan& plan, const proto::Plan::Node& node) {
  const proto::Plan::Value* largest = nullptr;
  double most_elements = 0;
  std::string_view gradient;
  for (const uint32_t input : node.inputs()) {
    const proto::Plan::Value& value = plan.values(static_cast<int>(input));
    if (gradient.empty() && value.name().find("@GRAD") != std::string::npos) gradient = value.name();
    double elements = 1;
    for (const int64_t size : value.shape()) elements *= static_cast<double>(size);
    if (!value.persistable() || value.name().starts_with("learning_rate") || elements <= most_elements) continue;
    largest = &value;
    most_elements = elements;
  }
  if (largest != nullptr) return largest->name();
  if (node.origins().empty()) return "";
  // Paddle names a layer's temporaries after it. A gradient op reads the gradient of what its forward op wrote.
  const auto& outputs = node.origins(0).outputs();
  const std::string_view written = !gradient.empty() || outputs.empty() ? gradient : std::string_view(outputs[0]);
  return written.find(".tmp_") != std::string::npos ? written : "";
}

// PyTorch's stacks mark the modules among the other calls.
Levels RangesAround(const OpTime& op) {
  constexpr std::string_view kModule = "nn.Module: ";
  Levels ranges;
  Levels modules;
  for (const OpTime* outer = op.parent; outer != nullptr; outer = outer->parent) {
    const std::string& name = outer->name->text();
    if (outer->is_range()) ranges.push_back(name);
    if (name.starts_with(kModule)) modules.push_back(name.substr(kModule.size()));
  }
  const Levels& best = modules.empty() ? ranges : modules;
  return {best.rbegin(), best.rend()};
}

}  // namespace

LayerPath LayerOf(const profiler::PlannedNode& planned) {
  if (planned.node == nullptr) return {};
  if (Levels scope = CommonScope(*planned.node); !scope.empty())
    return PathFrom(std::move(scope), LayerSource::kScopes);
  return PathFrom(LevelsOfName(std::string(WithoutRole(NameOfLayer(*planned.plan, *planned.node)))),
                  LayerSource::kNames);
}

LayerPath LayerOf(const OpTime& op) {
  LayerPath path = LayerOf(op.planned);
  if (!path.levels.empty() || !op.timeline->recording().scull_version().empty()) return path;
  if (Levels levels = Split(op.name->text(), '/'); levels.size() > 1) {
    levels.pop_back();
    return PathFrom(std::move(levels), LayerSource::kScopes);
  }
  return PathFrom(RangesAround(op), LayerSource::kRanges);
}

}  // namespace scull::core
