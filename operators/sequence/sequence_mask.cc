#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace sequence_mask {
namespace {

enum { kLengths, kLengthsAsSizes };

struct Params {
  int64_t width;  // Negative for the longest length.
  DataType dtype;
};

// The shape depends on the lengths only if no width is given, and only then should planning wait for them.
void Resolve(OpDesc& op, Release /*release*/) {
  if (op.inputs.contains("MaxLenTensor") || !op.inputs.contains("X")) return;
  if (op.tensor_attrs.contains("maxlen") || op.attrs.Int("maxlen", -1) < 0) op.inputs["scull.Sizes"] = op.inputs["X"];
}

std::any Parse(const Attributes& attrs) { return Params{attrs.Int("maxlen", -1), attrs.Dtype("out_dtype")}; }

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  int64_t width = params.width;
  if (width < 0) {
    Require(ctx.HasInput(kLengthsAsSizes), "MaxLenTensor is {}; it must not be negative", width);
    width = 0;
    for (const double length : ctx.Doubles(kLengthsAsSizes)) width = std::max(width, Convert<int64_t>(length));
  }
  Shape shape = ctx.InputShape(kLengths);
  shape.push_back(width);
  ctx.SetOutputType(0, {params.dtype, shape});
}

template <typename Length>
void MaskCpu(const KernelContext& ctx) {
  const int64_t width = ctx.OutputShape(0).back();
  VisitDataType(ctx.OutputType(0).dtype, [&]<typename T>(T) {
    for (int64_t row = 0; row < ctx.InputShape(kLengths).numel(); ++row) {
      const Length length = ctx.Input<Length>(kLengths)[row];
      T* out = ctx.Output<T>(0) + row * width;
      for (int64_t i = 0; i < width; ++i) out[i] = static_cast<T>(static_cast<Length>(i) < length);
    }
  });
}

}  // namespace
}  // namespace sequence_mask

void AddSequenceMaskOp(OpRegistry& registry) {
  using namespace sequence_mask;
  registry.Add({.type = "sequence_mask",
                .doc = "For each length, that many ones and then zeros, along a new axis.",
                .inputs = {"X", {"scull.Sizes", kSizes}},
                .outputs = {"Y"},
                .attribute_inputs = {{"MaxLenTensor", "maxlen"}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .kernels = SCULL_NUMBER_KERNELS(MaskCpu)});
}

}  // namespace scull::core
