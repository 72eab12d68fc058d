#include "framework/runtime/largest_tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "platform/text.h"

namespace scull::core {

std::string DescribeLargestTensors(const Binding& binding) {
  constexpr size_t kMostListed = 5;
  const Graph& graph = binding.compiled->graph;
  const std::vector<Buffer>& buffers = binding.compiled->dependencies.buffers;
  const auto type_of = [&](const Buffer& buffer) -> const TensorType& {
    return binding.inferred.types[buffer.values[0]];
  };
  const auto bytes_of = [&](const Buffer* buffer) { return static_cast<double>(type_of(*buffer).bytes()); };

  std::vector<double> in_use(graph.nodes.size() + 1);
  for (const Buffer& buffer : buffers) {
    if (buffer.kind != ValueKind::kTemporary) continue;
    in_use[buffer.users.front()] += bytes_of(&buffer);
    in_use[buffer.users.back() + 1] -= bytes_of(&buffer);
  }
  std::partial_sum(in_use.begin(), in_use.end(), in_use.begin());
  const auto peak = std::ranges::max_element(in_use) - in_use.begin();

  std::vector<const Buffer*> alive;
  for (const Buffer& buffer : buffers) {
    const bool is_passing = buffer.kind == ValueKind::kTemporary;
    if (!is_passing || (buffer.users.front() <= peak && peak <= buffer.users.back())) alive.push_back(&buffer);
  }
  std::ranges::stable_sort(alive, std::greater(), bytes_of);
  std::string text = "\n  The largest tensors alive at the peak:";
  for (const Buffer* buffer : std::span(alive).first(std::min(alive.size(), kMostListed))) {
    const Value& value = graph.values[buffer->values[0]];
    const std::string source = value.kind == ValueKind::kState ? "persistable"
                               : value.kind == ValueKind::kFeed
                                   ? "fed"
                                   : "written by " + graph.nodes[buffer->users.front()].name;
    text += fmt::format("\n  {:>9}  {}  {}  {}", FormatBytes(bytes_of(buffer)), Quote(value.name),
                        type_of(*buffer).ToString(), Printable(source));
  }
  return text;
}

}  // namespace scull::core
