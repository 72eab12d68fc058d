// Makes an int8 layer of a convolution or a product and the ops that PaddleSlim has put around it. Its exports differ
// in where the levels become real numbers again:
//
//   x -> round -> restore -> layer                 x -> round -> layer -> restore
//   w -> round -> restore ---^                     levels -------^
//
// One op may both round and restore, and stored weights may be levels already. All come to the same: a sum of products
// of levels, times some scales.
#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/math/matmul.h"
#include "operators/narrow_layer.h"
#include "operators/nn/conv.h"

namespace scull::core {
namespace quantized_layers {
namespace {

using quantize::kScales;

const quantize::Params* ParamsOf(const std::optional<FoundOp>& op) {
  return op ? std::any_cast<quantize::Params>(&op->constants->params) : nullptr;
}

bool OnlyRestores(const std::optional<FoundOp>& op) {
  return ParamsOf(op) != nullptr && ParamsOf(op)->restores && !ParamsOf(op)->rounds;
}

bool RoundsToBytes(const std::optional<FoundOp>& op) {
  const quantize::Params* params = ParamsOf(op);
  return params != nullptr && params->rounds && params->highest_level > 0 &&
         AreLevels(std::array{params->lowest_level, params->highest_level});
}

// Gathers the ops around one layer. Each step returns false if they are not of a form that the kernels have.
class Match {
 public:
  Match(Rewriter& graph, const FoundOp& layer) : graph_(graph), layer_(layer), last_(layer) {}

  bool FindInput() {
    const std::optional<FoundOp> rounding = graph_.WriterOf(input_ = PastRestoring(layer_.input(0), kNoAxis));
    if (!RoundsToBytes(rounding) || rounding->inputs[kScales].size() != 1 || !HasFittingScales(*rounding, kNoAxis))
      return false;
    quantization_.input = *ParamsOf(rounding);
    input_ = rounding->input();
    rounding_scales_.push_back(rounding->input(kScales));
    if (quantization_.input.restores) Restore(*rounding);
    return true;
  }

  bool FindWeights(int output_axis) {
    using enum Quantization::Weights;
    const std::optional<FoundOp> rounding = graph_.WriterOf(weights_ = PastRestoring(layer_.input(1), output_axis));
    if (RoundsToBytes(rounding) && rounding->inputs[kScales].size() <= 1 && HasFittingScales(*rounding, output_axis)) {
      quantization_.weight_rounding = *ParamsOf(rounding);
      quantization_.weights = rounding->inputs[kScales].empty() ? kRoundedByOwnScale : kRoundedByGivenScale;
      weights_ = rounding->input();
      std::ranges::copy(rounding->inputs[kScales], std::back_inserter(rounding_scales_));
      if (quantization_.weight_rounding.restores) Restore(*rounding);
    }
    if (!graph_.IsParameter(weights_)) return false;
    const TensorType& type = graph_.SampleOf(weights_);
    if (quantization_.weights != kLevels || type.dtype == DataType::kInt8) return true;
    // Weights that are out of memory have been packed before. Packing checks them again.
    const auto* data = static_cast<const float*>(graph_.DataOf(weights_));
    return type.dtype == DataType::kFloat32 &&
           (data == nullptr || AreLevels({data, static_cast<size_t>(type.shape.numel())}));
  }

  void FindOutput(int channel_axis) {
    const std::optional<FoundOp> next = graph_.OnlyReaderOf(layer_.output());
    if (!OnlyRestores(next) || next->input() != layer_.output() || !HasFittingScales(*next, channel_axis)) return;
    Restore(*next);
    last_ = *next;
  }

  void Replace(int scales_slot) {
    NewOp fused = NewOp::Like(layer_);
    fused.inputs[0] = {input_};
    fused.inputs[1] = {weights_};
    fused.inputs[scales_slot] = rounding_scales_;
    std::ranges::copy(factors_, std::back_inserter(fused.inputs[scales_slot]));
    fused.constants.quantization = std::make_shared<const Quantization>(quantization_);
    graph_.Replace(layer_, last_, std::move(fused));
  }

 private:
  static constexpr int kNoAxis = -1;

  // Scales can leave the sum only if they are the same all along it.
  bool HasFittingScales(const FoundOp& op, int axis) const {
    const std::optional<int64_t>& own = ParamsOf(op)->axis;
    return (!own || graph_.SampleOf(op.input()).shape.ResolveAxis(*own) == axis) &&
           std::ranges::all_of(op.inputs[kScales], [&](ValueId scale) { return graph_.IsParameter(scale); });
  }

  void Restore(const FoundOp& op) {
    std::ranges::copy(op.inputs[kScales], std::back_inserter(factors_));
    quantization_.divisor *= ParamsOf(op)->highest_level;
  }

  ValueId PastRestoring(ValueId value, int axis) {
    const std::optional<FoundOp> writer = graph_.WriterOf(value);
    if (!OnlyRestores(writer) || !HasFittingScales(*writer, axis)) return value;
    Restore(*writer);
    return writer->input();
  }

  Rewriter& graph_;
  const FoundOp layer_;
  FoundOp last_;
  Quantization quantization_{};
  ValueId input_ = -1;
  ValueId weights_ = -1;
  std::vector<ValueId> rounding_scales_;
  std::vector<ValueId> factors_;
};

// The answers are the same either way, so it is enough that int8 is no slower.
bool GainsInInt8(std::optional<ConvGeometry> conv) {
  if (conv) conv->precision = Precision::kInt8;
  return conv && NarrowSpeedup(*conv, /*has_fixed_levels=*/true) >= 1;
}

bool IsBare(const FoundOp& layer) { return layer.inputs.all().size() == 2; }

void QuantizeConvolution(Rewriter& graph, const FoundOp& conv) {
  const auto& params = conv.params<convolution::Params>();
  Match match(graph, conv);
  if (!IsBare(conv) || !match.FindInput() || !match.FindWeights(0) ||
      !GainsInInt8(convolution::GeometryOfFilter(params, graph.SampleOf(conv.input(1)).shape))) {
    return;
  }
  match.FindOutput(params.window.format.is_nhwc() ? 3 : 1);
  match.Replace(convolution::kFusedScales);
}

void QuantizeProduct(Rewriter& graph, const FoundOp& product) {
  const auto& params = product.params<matmul::Params>();
  const Shape& weights = graph.SampleOf(product.input(1)).shape;
  Match match(graph, product);
  if (!IsBare(product) || weights.rank() != 2 || !match.FindInput() || !match.FindWeights(params.transpose_y ? 0 : 1) ||
      !GainsInInt8(matmul::GeometryOfWeights(params, weights))) {
    return;
  }
  match.FindOutput(graph.SampleOf(product.output()).shape.rank() - 1);
  match.Replace(matmul::kFusedScales);
}

// Such an op only watched its input while the model was trained, and would keep an epilogue from its layer.
void DropObserver(Rewriter& graph, const FoundOp& op) {
  const auto& params = op.params<quantize::Params>();
  if (!params.rounds && !params.restores && graph.SampleOf(op.input()).dtype == DataType::kFloat32) graph.Bypass(op);
}

}  // namespace
}  // namespace quantized_layers

void AddQuantizedLayerRewrites(OpRegistry& registry) {
  using namespace quantized_layers;
  for (const char* type : {"conv2d", "depthwise_conv2d"}) registry.AddEarlyRewrite(type, QuantizeConvolution);
  for (const char* type : {"mul", "matmul", "matmul_v2"}) registry.AddEarlyRewrite(type, QuantizeProduct);
  for (const char* type : {"moving_average_abs_max_scale", "quantize_linear", "dequantize_linear"})
    registry.AddEarlyRewrite(type, DropObserver);
}

}  // namespace scull::core
