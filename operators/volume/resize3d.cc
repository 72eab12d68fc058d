// A volume is resized as two images are: each of its planes, and then its depth, with a plane for a line.

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/nn/interpolate.h"
#include "operators/nn/interpolate_params.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace resize3d {
namespace {

using namespace interpolate;

struct Passes {
  ResizeGeometry planes;
  ResizeGeometry depth;
};

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  Require(params.axes == 3 && params.method != ResizeMethod::kCubic, "interp_method must be trilinear or nearest");
  Shape shape = ctx.InputOfRank(kX, 5);
  const bool has_channels_last = params.format.is_nhwc();
  const std::span<int64_t> extents(&shape[has_channels_last ? 1 : 2], 3);
  const std::vector<ResizeAxis> axes = PlanAxes(ctx, extents);
  std::ranges::transform(axes, extents.begin(), &ResizeAxis::out);
  ctx.SetOutput(0, shape);
  const int64_t volumes = shape.Product(0, has_channels_last ? 1 : 2);
  const int64_t channels = has_channels_last ? shape.back() : 1;
  Passes passes{{volumes * axes[0].in, channels, axes[1], axes[2], params.method, params.by_centers},
                {volumes, axes[1].out * axes[2].out * channels, axes[0], {}, params.method, params.by_centers}};
  if (shape == ctx.InputShape(kX))
    passes.planes.y.ratio = passes.planes.x.ratio = passes.depth.y.ratio = 1;  // Paddle copies then.
  ctx.SetPlan(passes);
}

template <typename T>
void ResizeCpu(const KernelContext& ctx) {
  const auto& [planes, depth] = ctx.plan<Passes>();
  const Scratch<T> between(planes.batch * depth.channels);
  Resize(ctx.team(), planes, planes.AllLines(), ctx.Input<T>(kX), between.data());
  Resize(ctx.team(), depth, depth.AllLines(), between.data(), ctx.Output<T>(0));
}

}  // namespace
}  // namespace resize3d

void AddResize3dOps(OpRegistry& registry) {
  using namespace resize3d;
  for (const char* type : {"trilinear_interp", "trilinear_interp_v2", kNearestOfVolumes}) {
    registry.Add({.type = type,
                  .doc = "Resizes volumes, by the nearest voxel or by blending the 8 nearest.",
                  .inputs = {"X", {"SizeTensor", kSizes | kList}, {"OutSize", kSizes}, {"Scale", kSizes}},
                  .outputs = {"Out"},
                  .resolve = interpolate::Resolve,
                  .parse = interpolate::Parse,
                  .infer_shape = InferShape,
                  .kernels = SCULL_FLOAT_KERNELS(ResizeCpu)});
  }
}

}  // namespace scull::core
