#include "report/analysis/layers.h"

#include <algorithm>

namespace scull::core {

std::vector<Layer> RollUpGradients(std::span<const OpGroup* const> groups) {
  using Variable = std::pair<std::string_view, std::string_view>;  // A program's path, and a name in it.
  std::vector<Layer> layers;
  std::map<Variable, size_t> written_by;
  for (const OpGroup* group : groups) {
    const auto [plan, node, index] = group->main().planned;
    if (node == nullptr || group->main().type().ends_with("_grad")) continue;
    for (const proto::Plan::Origin& origin : node->origins()) {
      for (const std::string& output : origin.outputs()) written_by[{plan->program(), output}] = layers.size();
    }
    layers.push_back({group});
  }
  // A gradient op takes "y@GRAD" for the y that its forward op wrote.
  for (const OpGroup* group : groups) {
    const auto [plan, node, index] = group->main().planned;
    if (node == nullptr || !group->main().type().ends_with("_grad")) continue;
    for (const uint32_t input : node->inputs()) {
      const std::string_view name = plan->values(static_cast<int>(input)).name();
      const size_t suffix = name.find("@GRAD");
      const auto writer =
          suffix == std::string::npos ? written_by.end() : written_by.find({plan->program(), name.substr(0, suffix)});
      if (writer == written_by.end()) continue;
      layers[writer->second].backward_ns += group->ns;
      break;
    }
  }
  std::erase_if(layers, [](const Layer& layer) { return layer.backward_ns == 0; });
  std::ranges::stable_sort(layers, std::greater(), &Layer::ns);
  return layers;
}

std::vector<Layer> RollUpGradients(std::span<const OpGroup> groups) {
  std::vector<const OpGroup*> all;
  for (const OpGroup& group : groups) all.push_back(&group);
  return RollUpGradients(all);
}

}  // namespace scull::core
