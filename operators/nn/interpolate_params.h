// The attributes of the *_interp ops, and the sizes that follow from them.
#pragma once

#include "framework/op/op_context.h"
#include "operators/cpu/resize.h"
#include "operators/window.h"

namespace scull::core::interpolate {

struct Params {
  ImageFormat format;
  ResizeMethod method;
  int axes;  // How many are resized.
  std::vector<int64_t> size;
  std::vector<double> scale;
  bool align_corners;
  bool by_centers;
  bool ratio_from_scale;  // If not, the ratio follows from the sizes even where a scale gave those.
  bool has_scalar_scale;
  bool has_wide_scale;       // Paddle 3 holds it, and multiplies by it, in float64.
  bool centers_lone_output;  // If not, an output of one pixel takes the first.
};

// What Resolve makes of a nearest_interp_v2 with three sizes.
inline constexpr const char* kNearestOfVolumes = "nearest_interp_3d";

void Resolve(OpDesc& op, Release release);
std::any Parse(const Attributes& attrs);

// One for each axis that is resized, whose present sizes are `extents`.
std::vector<ResizeAxis> PlanAxes(const ShapeContext& ctx, std::span<const int64_t> extents);

}  // namespace scull::core::interpolate
