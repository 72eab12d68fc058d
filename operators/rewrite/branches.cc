// Convolutions of one input whose outputs are added, as in RepVGG and ACNet, are one convolution by the sum of their
// filters. By now the sum has become the residual of one of them.
#include <algorithm>

#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "operators/nn/conv.h"
#include "platform/text.h"

namespace scull::core {
namespace branches {
namespace {

using namespace convolution;

// Whether its sums have only a bias and a batch norm, and its weights keep their shapes.
bool IsMergeable(const Rewriter& graph, const FoundOp& conv) {
  return !conv.constants->quantization && conv.inputs[kBias].empty() && conv.inputs[kFusedScale].empty() &&
         conv.inputs[kFusedShift].empty() && graph.IsParameter(conv.input(kFilter)) &&
         conv.attrs->String("padding_algorithm", "EXPLICIT") == "EXPLICIT";
}

// Where the window of `inner` begins in that of `outer`, if it lies within it at every output.
std::optional<Branch> PlaceWithin(const Rewriter& graph, const FoundOp& inner, const FoundOp& outer) {
  const Shape& small = graph.SampleOf(inner.input(kFilter)).shape;
  const Shape& large = graph.SampleOf(outer.input(kFilter)).shape;
  if (!inner.inputs[kFusedBranches].empty() || small.Axes(0, 2) != large.Axes(0, 2)) return {};
  std::array<int64_t, 2> starts{};
  for (const int axis : {0, 1}) {
    const WindowAxis in = inner.params<Params>().window.Along(axis, 1, small[2 + axis]);
    const WindowAxis out = outer.params<Params>().window.Along(axis, 1, large[2 + axis]);
    const int64_t before = out.pad_before - in.pad_before;
    const int64_t after = out.pad_after - in.pad_after;
    if (in.stride != out.stride || (in.kernel > 1 && in.dilation != out.dilation) || before < 0 || after < 0 ||
        before % out.dilation != 0 || before + in.extent() + after != out.extent()) {
      return {};
    }
    starts[axis] = before / out.dilation;
  }
  return Branch{starts[0], starts[1], !inner.inputs[kFusedBias].empty(), !inner.inputs[kFusedNorm].empty(),
                inner.constants->epilogue.epsilon};
}

void Merge(Rewriter& graph, const FoundOp& last) {
  if (last.inputs[kFusedResidual].empty() || !graph.OnlyReaderOf(last.input(kFusedResidual))) return;
  const std::optional<FoundOp> first = graph.WriterOf(last.input(kFusedResidual), {"conv2d", "depthwise_conv2d"});
  if (!first || first->input() != last.input() || !IsMergeable(graph, *first) || !IsMergeable(graph, last) ||
      first->params<Params>().window.format.is_nhwc() || !first->constants->epilogue.activation.IsIdentity() ||
      !first->inputs[kFusedOutScale].empty() || !first->inputs[kFusedOutShift].empty()) {
    return;
  }
  for (const auto& [inner, outer] : {std::pair(*first, last), std::pair(last, *first)}) {
    const std::optional<Branch> branch = PlaceWithin(graph, inner, outer);
    if (!branch) continue;
    NewOp merged = NewOp::Like(outer);
    std::any_cast<Params&>(merged.constants.params).branches.push_back(*branch);
    // Plans share packed weights if their attributes are equal, so these must tell the branches apart too.
    merged.attrs.Set(
        fmt::format("scull.branch_at_{}", merged.inputs[kFusedBranches].size()),
        std::vector<double>{static_cast<double>(branch->top), static_cast<double>(branch->left), branch->epsilon});
    for (const int slot : {kFilter, kFusedBias, kFusedNorm})
      std::ranges::copy(inner.inputs[slot], std::back_inserter(merged.inputs[kFusedBranches]));
    for (const int slot : {kFusedResidual, kFusedOutScale, kFusedOutShift}) {
      const std::span<const ValueId> kept = (slot == kFusedResidual ? *first : last).inputs[slot];
      merged.inputs[slot].assign(kept.begin(), kept.end());
    }
    merged.constants.epilogue.activation = last.constants->epilogue.activation;
    return graph.Replace(outer, last, std::move(merged));
  }
}

}  // namespace
}  // namespace branches

void AddBranchRewrite(OpRegistry& registry) {
  for (const char* type : {"conv2d", "depthwise_conv2d"}) registry.AddRewrite(type, branches::Merge);
}

}  // namespace scull::core
