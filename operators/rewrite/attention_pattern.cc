// Finds attention, from its second product backwards: the scores, perhaps scaled and masked, and their softmax. The
// transposes, slices and scalings that make the heads join in, and so does the transpose that puts them together again.
#include <algorithm>

#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "operators/math/elementwise.h"
#include "operators/math/matmul.h"
#include "operators/math/scale.h"
#include "operators/rewrite/attention.h"
#include "operators/tensor/slice.h"

namespace scull::core {
namespace attention {
namespace {

Shape AxesInOrder(int rank) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Shape OrderOf(const FoundOp& transpose) {
  Shape order(transpose.params<std::vector<int64_t>>());
  for (int axis = 0; axis < order.rank(); ++axis) order[axis] = order.ResolveAxis(order[axis]);
  return order;
}

class Pattern {
 public:
  explicit Pattern(Rewriter& graph) : graph_(graph) {}

  void Fuse(const FoundOp& mix) {
    const auto& params = mix.params<matmul::Params>();
    rank_ = RankOf(mix.output());
    const std::optional<FoundOp> softmax = PrivateWriterOf(mix.input(), {"softmax"});
    if (!softmax || !IsBatchProduct(mix) || params.transpose_x || params.alpha != 1) return;
    if (const auto axis = softmax->params<int64_t>(); axis != -1 && axis != rank_ - 1) return;
    const std::optional<FoundOp> scores = FindScores(softmax->input());
    if (!scores) return;
    const auto& first = scores->params<matmul::Params>();
    params_.scale *= first.alpha;
    Take(kQueries, scores->input(0), first.transpose_x);
    Take(kKeys, scores->input(1), first.transpose_y);
    Take(kValues, mix.input(1), params.transpose_y);

    const std::optional<FoundOp> next = graph_.OnlyReaderOf(mix.output());
    const bool joins_heads = next && (next->def->type == "transpose" || next->def->type == "transpose2") &&
                             OrderOf(*next)[rank_ - 1] == rank_ - 1;
    params_.out_order = joins_heads ? OrderOf(*next) : AxesInOrder(rank_);
    graph_.Replace(*scores, joins_heads ? *next : mix,
                   {.type = "attention", .inputs = std::move(inputs_), .constants = {std::move(params_)}});
  }

 private:
  int RankOf(ValueId value) const { return graph_.SampleOf(value).shape.rank(); }

  std::optional<FoundOp> PrivateWriterOf(ValueId value, Rewriter::Types types) const {
    return graph_.OnlyReaderOf(value) ? graph_.WriterOf(value, types) : std::nullopt;
  }

  bool IsBatchProduct(const FoundOp& product) const {
    return rank_ >= 3 && product.inputs.all().size() == 2 && RankOf(product.input(0)) == rank_ &&
           RankOf(product.input(1)) == rank_ && graph_.SampleOf(product.output()).dtype == DataType::kFloat32;
  }

  static bool OnlyMultiplies(const FoundOp& scale) {
    return scale.inputs.all().size() == 1 && scale.params<scaling::Params>().bias == 0;
  }

  std::optional<FoundOp> FindProduct(ValueId value) {
    const std::optional<FoundOp> scale = PrivateWriterOf(value, {"scale"});
    const bool is_scaled = scale && OnlyMultiplies(*scale);
    const std::optional<FoundOp> product =
        PrivateWriterOf(is_scaled ? scale->input() : value, {"matmul", "matmul_v2", "bmm"});
    if (!product || !IsBatchProduct(*product)) return {};
    if (is_scaled) params_.scale = static_cast<float>(scale->params<scaling::Params>().scale);
    return product;
  }

  std::optional<FoundOp> FindScores(ValueId value) {
    const std::optional<FoundOp> sum = PrivateWriterOf(value, {"elementwise_add"});
    if (!sum) return FindProduct(value);
    for (const int side : {0, 1}) {
      if (sum->params<elementwise::Params>().axis != -1 && RankOf(sum->input(1 - side)) != rank_) continue;
      inputs_[kMask] = {sum->input(1 - side)};
      if (std::optional<FoundOp> product = FindProduct(sum->input(side))) return product;
    }
    return {};
  }

  void Take(int slot, ValueId value, bool is_transposed) {
    std::vector<Step>& steps = params_.steps[slot];
    if (is_transposed) {
      auto& order = std::get<Shape>(steps.emplace_back(AxesInOrder(rank_)));
      std::swap(order[rank_ - 2], order[rank_ - 1]);
    }
    while (const std::optional<FoundOp> op = graph_.WriterOf(value, {"transpose", "transpose2", "slice", "scale"})) {
      if (op->def->type == "slice") {
        steps.emplace_back(op->params<slice::Params>().ranges);
      } else if (op->def->type != "scale") {
        steps.emplace_back(OrderOf(*op));
      } else if (slot != kValues && OnlyMultiplies(*op)) {
        params_.scale *= static_cast<float>(op->params<scaling::Params>().scale);
      } else {
        break;
      }
      value = op->input();
    }
    std::ranges::reverse(steps);
    inputs_[slot] = {value};
  }

  Rewriter& graph_;
  int rank_ = 0;
  Params params_;
  std::vector<std::vector<ValueId>> inputs_{kMask + 1};
};

}  // namespace
}  // namespace attention

void AddAttentionRewrite(OpRegistry& registry) {
  for (const char* type : {"matmul", "matmul_v2", "bmm"})
    registry.AddRewrite(type, [](Rewriter& graph, const FoundOp& op) { attention::Pattern(graph).Fuse(op); });
}

}  // namespace scull::core
