#include "framework/program/io/pir/survey.h"

#include "framework/program/io/pir/rules.h"

namespace scull::core::pir {
namespace {

// Nothing marks the loss. The backward pass starts by filling a tensor of its shape with 1.
const Op* FindGradientSeed(const Block& top) {
  std::unordered_set<int64_t> ones;
  const Op* seed = nullptr;
  for (const Op& op : top.ops) {
    if (op.name.ends_with("_grad")) return seed;
    const auto* value = op.Find<double>("value");
    if (op.name == "pd_op.full" && op.results.size() == 1 && value != nullptr && *value == 1) {
      ones.insert(op.results[0].id);
    }
    if (op.name == "pd_op.full_like" && ones.contains(op.Operand(1))) seed = &op;
  }
  return nullptr;
}

}  // namespace

std::string GivenName(const Op& op) {
  static const std::map<std::string_view, std::string_view> kAttributes = {{"pd_op.data", "name"},
                                                                           {"pd_op.feed", "name"},
                                                                           {"pd_op.fetch", "name"},
                                                                           {"builtin.parameter", "parameter_name"},
                                                                           {"builtin.set_parameter", "parameter_name"},
                                                                           {"builtin.shadow_output", "output_name"}};
  const auto attribute = kAttributes.find(op.name);
  const auto* name = attribute == kAttributes.end() ? nullptr : op.Find<std::string>(attribute->second);
  return name == nullptr ? "" : *name;
}

Survey::Survey(const Block& top) : gradient_seed(FindGradientSeed(top)) {
  Visit(top);
  if (gradient_seed != nullptr && given_names.insert("loss").second) names.emplace(gradient_seed->Operand(0), "loss");
}

void Survey::Visit(const Block& block) {
  for (const Op& op : block.ops) {
    used.insert(op.operands.begin(), op.operands.end());
    for (size_t result = 0; result < op.results.size(); ++result) {
      if (const std::optional<size_t> operand = OverwrittenOperand(op, result))
        overwritten.insert(op.Operand(*operand));
    }
    if (const std::string name = GivenName(op); !name.empty()) {
      given_names.insert(name);
      if (!op.operands.empty()) names.emplace(op.operands[0], name);
    }
    has_fetches = has_fetches || op.name == "pd_op.fetch";
    for (const Block& region : op.regions) Visit(region);
  }
}

}  // namespace scull::core::pir
