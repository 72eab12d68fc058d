#include "operators/nn/interpolate_params.h"

#include "operators/nn/interpolate.h"

namespace scull::core::interpolate {
namespace {

// A factor for each resized axis, or none.
std::vector<double> ScalesOf(const ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (ctx.HasInput(kSizeList)) return {};
  std::vector<double> scales = ctx.HasInput(kScale) ? ctx.Doubles(kScale) : params.scale;
  if (params.has_scalar_scale && !scales.empty()) scales.resize(1);
  if (scales.size() == 1 && (params.has_scalar_scale || ctx.HasInput(kScale)))
    scales.resize(params.axes, double{scales[0]});
  if (std::ssize(scales) < params.axes) return {};
  scales.resize(params.axes);
  return std::ranges::all_of(scales, [](double scale) { return scale > 0; }) ? scales : std::vector<double>();
}

// Without a size, the scale gives it. `scale` is 0 if there is none.
ResizeAxis PlanAxis(const Params& params, int64_t in, std::optional<int64_t> size, double scale) {
  const auto old_size = static_cast<float>(in);
  if (!params.has_wide_scale) scale = static_cast<float>(scale);
  const double scaled = params.has_wide_scale ? static_cast<double>(in) * scale : old_size * static_cast<float>(scale);
  ResizeAxis axis{in, size ? *size : static_cast<int64_t>(std::min(scaled, 0x1p50))};
  Require(in > 0, "the image is empty; use a larger input");
  Require(axis.out > 0, "the output would have {} pixels along an axis; give a positive size or scale", axis.out);
  if (axis.out == 1 && (params.align_corners || !params.centers_lone_output)) return axis;
  const auto new_size = static_cast<float>(axis.out);
  axis.ratio = params.align_corners                   ? (old_size - 1) / (new_size - 1)
               : scale > 0 && params.ratio_from_scale ? static_cast<float>(1 / scale)
                                                      : old_size / new_size;
  return axis;
}

}  // namespace

void Resolve(OpDesc& op, Release release) {
  if (!op.attrs.Has("interp_method")) op.attrs.Set("interp_method", op.type.substr(0, op.type.find('_')));
  const bool is_v2 = op.type.find("_v2") != std::string::npos;
  op.attrs.Set("scull.ratio_from_scale", int64_t{is_v2 || release == Release::k3_3 ? 1 : 0});
  op.attrs.Set("scull.has_scalar_scale", int64_t{is_v2 ? 0 : 1});
  op.attrs.Set("scull.has_wide_scale", int64_t{release == Release::k3_3 ? 1 : 0});
  // Of Paddle's kernels only this one does so, and not even its gradient.
  const bool centers = op.type == "linear_interp_v2" && release == Release::k3_3;
  op.attrs.Set("scull.centers_lone_output", int64_t{centers ? 1 : 0});
  // One op of Paddle's serves images and volumes, which here differ in layout, tiling and devices.
  const auto sizes = op.inputs.find("SizeTensor");
  const bool has_depth = op.attrs.Int("out_d", 0) > 0 || op.attrs.Doubles("scale").size() == 3 ||
                         (sizes != op.inputs.end() && sizes->second.size() == 3) ||
                         op.attrs.String("data_layout", "").size() == std::string_view("NCDHW").size();
  if (op.type == "nearest_interp_v2" && has_depth) op.type = kNearestOfVolumes;
  op.attrs.Set("scull.is_volume", int64_t{op.type == kNearestOfVolumes ? 1 : 0});
  for (const auto& [of_volume, of_image] : {std::pair("NCDHW", "NCHW"), {"NDHWC", "NHWC"}}) {
    if (op.attrs.String("data_layout", "") == of_volume) op.attrs.Set("data_layout", of_image);
  }
}

std::any Parse(const Attributes& attrs) {
  constexpr std::array kMethods = {ResizeMethod::kLinear, ResizeMethod::kNearest, ResizeMethod::kCubic,
                                   ResizeMethod::kLinear, ResizeMethod::kLinear};
  const int choice = attrs.Choice("interp_method", {"bilinear", "nearest", "bicubic", "linear", "trilinear"});
  Params params{.format = ImageFormat(attrs, "data_layout"),
                .method = kMethods[choice],
                .axes = choice == 3                                           ? 1
                        : choice == 4 || attrs.Bool("scull.is_volume", false) ? 3
                                                                              : 2,
                .size = {attrs.Int("out_w", 0)},
                .scale = attrs.Doubles("scale"),
                .align_corners = attrs.Bool("align_corners", true),
                .ratio_from_scale = attrs.Bool("scull.ratio_from_scale", true),
                .has_scalar_scale = attrs.Bool("scull.has_scalar_scale", false),
                .has_wide_scale = attrs.Bool("scull.has_wide_scale", false),
                .centers_lone_output = attrs.Bool("scull.centers_lone_output", false)};
  if (params.axes >= 2) params.size.insert(params.size.begin(), attrs.Int("out_h", 0));
  if (params.axes == 3) params.size.insert(params.size.begin(), attrs.Int("out_d", 0));
  params.by_centers =
      !params.align_corners && (params.method == ResizeMethod::kCubic || attrs.Int("align_mode", 1) == 0);
  return params;
}

std::vector<ResizeAxis> PlanAxes(const ShapeContext& ctx, std::span<const int64_t> extents) {
  const auto& params = ctx.params<Params>();
  const std::vector<double> scales = ScalesOf(ctx);
  const int size_slot = ctx.HasInput(kSizeList) ? kSizeList : kOutSize;
  const std::vector<int64_t> sizes = ctx.HasInput(size_slot) ? ctx.Ints(size_slot) : params.size;
  Require(std::ssize(sizes) == params.axes, "the output size has {} values; it must have {}", sizes.size(),
          params.axes);
  const bool has_size = scales.empty() || ctx.HasInput(size_slot);
  std::vector<ResizeAxis> axes;
  axes.reserve(params.axes);
  for (int i = 0; i < params.axes; ++i)
    axes.push_back(PlanAxis(params, extents[i], has_size ? std::optional(sizes[i]) : std::nullopt,
                            scales.empty() ? 0 : std::min(scales[i], 0x1p50)));
  return axes;
}

}  // namespace scull::core::interpolate
