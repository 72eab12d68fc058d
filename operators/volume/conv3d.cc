// A 3-D convolution is one of images for each depth of its output, whose channels are those of all the planes under the
// window. A transposed one likewise gives the channels of several planes. So both run on the engines for images.

#include "framework/op/op_registry.h"
#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/strided_copy.h"
#include "operators/packed_kernels.h"
#include "operators/volume/volume.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace conv3d {
namespace {

using namespace volume;

enum { kInput, kFilter };

struct Params {
  Format format;
  WindowAttributes window;
  int64_t groups;
  std::vector<int64_t> output_size;
  std::vector<int64_t> output_padding;
};

struct Plan {
  View in;
  View out;
  WindowAxis depth;
  ConvGeometry plane;  // Within each group, its stacked channels go by the window's depth, and then as in the volume.
};

std::any Parse(const Attributes& attrs) {
  Params params{Format(attrs), WindowAttributes(attrs), attrs.Int("groups", 1), ParseTriple(attrs, "output_size", 0, 0),
                ParseTriple(attrs, "output_padding", 0, 0)};
  Require(params.groups >= 1, "the attribute groups is {}; it must be positive", params.groups);
  return params;
}

template <bool Transposed>
void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const View in = params.format.ViewOf(ctx.InputOfRank(kInput, 5));
  const Shape& filter = ctx.InputOfRank(kFilter, 5);
  Require(filter.numel() > 0 && filter[0] % params.groups == 0,
          "Filter is {}; it must have weights, and its first size must be a multiple of the {} groups", filter,
          params.groups);
  const int64_t inputs = Transposed ? filter[0] : filter[1] * params.groups;
  const int64_t outputs = Transposed ? filter[1] * params.groups : filter[0];
  Require(in.sizes[1] == inputs, "Input has {} channels but Filter is for {}; they must be equal", in.sizes[1], inputs);
  Window window = params.window.Over(in, {filter.begin() + 2, 3});
  for (size_t i = 0; WindowAxis & axis : window) {
    const int64_t least = (axis.in - 1) * axis.stride - axis.pad_before - axis.pad_after + axis.extent();
    axis.out = !Transposed                 ? axis.Windows()
               : params.output_size[i] > 0 ? params.output_size[i]
                                           : least + params.output_padding[i];
    Require(axis.out > 0, "the volume is {}, which leaves no output; use a larger input", in.sizes);
    Require(!Transposed || (axis.out >= least && axis.out < least + std::max(axis.stride, axis.dilation)),
            "an output size of {} is asked for; it must be {} or a little more", axis.out, least);
    ++i;
  }
  const Shape out = params.format.ShapeOf({in.sizes[0], outputs, window[0].out, window[1].out, window[2].out});
  ctx.SetOutput(0, out);
  TensorType{.shape = out}.RequireValid();
  ctx.SetPlan(Plan{in,
                   params.format.ViewOf(out),
                   window[0],
                   {1, inputs * (Transposed ? 1 : filter[2]), outputs * (Transposed ? filter[2] : 1), params.groups,
                    window[1], window[2], Transposed}});
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const Shape& filter = ctx.InputShape(kFilter);
  const Shape strides = PlainStrides(filter);
  const Shape sizes{filter[0], filter[2], filter[1], strides[2]};
  const Memory stacked(filter.numel() * sizeof(T));
  StridedCopy(ctx.team(), sizes, sizeof(T), ctx.Input<T>(kFilter), {strides[0], strides[2], strides[1], 1},
              stacked.data(), PlainStrides(sizes));
  PackFilter(ctx.team(), ctx.plan<Plan>().plane, stacked.data<T>(), packed);
}

// One plane of a volume, and its place in an image whose channels stack `planes` of them.
struct PlaneCopy {
  PlaneCopy(const View& view, int64_t groups, int64_t planes) {
    const int64_t each = view.sizes[1] / groups;
    sizes = {view.sizes[3] * view.sizes[4], groups, each};
    volume_strides = {view.strides[4], each * view.strides[1], view.strides[1]};
    image_strides = {view.sizes[1] * planes, each * planes, 1};
  }

  Shape sizes;
  Shape volume_strides;
  Shape image_strides;
};

template <typename T>
void ConvolvePlane(const KernelContext& ctx, Team& team, int64_t item, int64_t out_depth) {
  const auto& [in, out, depth, plane] = ctx.plan<Plan>();
  const PlaneCopy gather(in, plane.groups, depth.kernel);
  const PlaneCopy scatter(out, 1, 1);
  const Scratch<T> stacked(gather.sizes.numel() * depth.kernel);
  const Scratch<T> sums(scatter.sizes.numel());
  if (depth.Start(out_depth) < 0 || depth.Tap(out_depth, depth.kernel - 1) >= depth.in)
    std::fill_n(stacked.data(), gather.sizes.numel() * depth.kernel, 0);
  for (int64_t k = 0; k < depth.kernel; ++k) {
    const int64_t from = depth.Tap(out_depth, k);
    if (from < 0 || from >= depth.in) continue;
    StridedCopy(team, gather.sizes, sizeof(T), ctx.Input<T>(kInput) + in.Offset({item, 0, from}), gather.volume_strides,
                stacked.data() + k * gather.sizes[2], gather.image_strides);
  }
  ChooseConvKernel<T>(plane).run(team, plane, {stacked.data(), ctx.packed<T>(), sums.data()});
  StridedCopy(team, scatter.sizes, sizeof(T), sums.data(), scatter.image_strides,
              ctx.Output<T>(0) + out.Offset({item, 0, out_depth}), scatter.volume_strides);
}

template <typename T>
void ConvCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t planes = plan.out.sizes[0] * plan.depth.out;
  const auto convolve = [&](Team& team, int64_t index, int64_t end) {
    for (; index < end; ++index) ConvolvePlane<T>(ctx, team, index / plan.depth.out, index % plan.depth.out);
  };
  if (planes < 2 * int64_t{ctx.team().threads()}) return convolve(ctx.team(), 0, planes);
  const double plane_ns = static_cast<double>(plan.out.sizes.Product(3, 5)) *
                          static_cast<double>(ctx.InputShape(kFilter).numel()) * kMultiplyAddNs;
  ctx.team().ParallelFor(planes, plane_ns, [&](int64_t begin, int64_t end) {
    Team alone;
    convolve(alone, begin, end);
  });
}

template <typename T>
void AddPlane(Team& team, const PlaneCopy& copy, const T* image, T* plane) {
  const int64_t pixels = copy.sizes[0];
  const int64_t each = copy.sizes[2];
  team.ParallelFor(copy.sizes[1] * each, static_cast<double>(pixels), [&](int64_t channel, int64_t end) {
    for (; channel < end; ++channel) {
      const T* from = image + channel / each * copy.image_strides[1] + channel % each;
      T* to = plane + channel * copy.volume_strides[2];
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        to[pixel * copy.volume_strides[0]] += from[pixel * copy.image_strides[0]];
    }
  });
}

template <typename T>
void TransposedCpu(const KernelContext& ctx) {
  const auto& [in, out, depth, plane] = ctx.plan<Plan>();
  const PlaneCopy gather(in, 1, 1);
  const PlaneCopy scatter(out, plane.groups, depth.kernel);
  const Scratch<T> image(gather.sizes.numel());
  const Scratch<T> shares(scatter.sizes.numel() * depth.kernel);
  std::fill_n(ctx.Output<T>(0), out.sizes.numel(), 0);
  for (int64_t index = 0; index < in.sizes[0] * depth.in; ++index) {
    const int64_t item = index / depth.in;
    StridedCopy(ctx.team(), gather.sizes, sizeof(T), ctx.Input<T>(kInput) + in.Offset({item, 0, index % depth.in}),
                gather.volume_strides, image.data(), gather.image_strides);
    ChooseConvKernel<T>(plane).run(ctx.team(), plane, {image.data(), ctx.packed<T>(), shares.data()});
    for (int64_t k = 0; k < depth.kernel; ++k) {
      const int64_t to = depth.Tap(index % depth.in, k);
      if (to >= 0 && to < depth.out)
        AddPlane(ctx.team(), scatter, shares.data() + k * scatter.sizes[2],
                 ctx.Output<T>(0) + out.Offset({item, 0, to}));
    }
  }
}

int64_t Flops(const OpContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const Shape& voxels = (plan.plane.transposed ? plan.in : plan.out).sizes;
  return FlopsOf(2 * static_cast<double>(voxels[0] * voxels.Product(2, 5)) *
                 static_cast<double>(ctx.InputShape(kFilter).numel()));
}

const char* Algorithm(const OpContext& ctx) {
  return ctx.KernelDtype() == DataType::kFloat32 ? ChooseConvKernel(ctx.plan<Plan>().plane).algorithm : "";
}

}  // namespace
}  // namespace conv3d

void AddConv3dOps(OpRegistry& registry) {
  using namespace conv3d;
  OpDef op{.type = "conv3d",
           .doc = "A 3-D convolution, with groups, strides, dilation and any padding.",
           .inputs = {"Input", {"Filter", kWeight}},
           .outputs = {"Output"},
           .parse = Parse,
           .infer_shape = InferShape<false>,
           .flops = Flops,
           .algorithm = Algorithm,
           .kernels = SCULL_PACKED_FLOAT_KERNELS(ConvCpu, PackCpu)};
  registry.Add(op);
  op.type = "conv3d_transpose";
  op.doc = "A transposed 3-D convolution.";
  op.infer_shape = InferShape<true>;
  op.kernels = SCULL_PACKED_FLOAT_KERNELS(TransposedCpu, PackCpu);
  registry.Add(op);
}

}  // namespace scull::core
