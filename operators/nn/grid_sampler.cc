#include <algorithm>
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/nn/bilinear_taps.h"
#include "operators/nn/grid_sampler.h"
#include "operators/typed_kernels.h"
#include "operators/volume/sample3d.h"
#include "platform/memory/scratch.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace grid_sampler {
namespace {

constexpr double kPointNs = 20;

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.halves_to_even", int64_t{release == Release::k3_3 ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Choice("mode", {"bilinear", "nearest"}) == 1,
                static_cast<Padding>(attrs.Choice("padding_mode", {"zeros", "border", "reflection"})),
                attrs.Bool("align_corners", true), attrs.Bool("scull.halves_to_even", false)};
}

// Sets the plan to X's size, and returns the output's shape.
Shape Plan(ShapeContext& ctx) {
  const Shape& x = ctx.InputOfRank(kX, 4);
  const Shape& grid = ctx.InputOfRank(kGrid, 4);
  ctx.RequireShape(kGrid, {x[0], grid[1], grid[2], 2});
  Require(x[2] > 0 && x[3] > 0, "the image is empty; use a larger input");
  ctx.SetPlan(ImageSize{x[0], x[1], x[2], x[3]});
  return {x[0], x[1], grid[1], grid[2]};
}

void InferShape(ShapeContext& ctx) {
  if (ctx.InputShape(kX).rank() == 5) return InferVolume(ctx);
  ctx.SetOutput(0, Plan(ctx));
}

void InferGradientShape(ShapeContext& ctx) {
  ctx.RequireShape(kOutputGradient, Plan(ctx));
  ctx.SetOutput(kXGradient, ctx.InputShape(kX));
  ctx.SetOutput(kGridGradient, ctx.InputShape(kGrid));
}

// The taps of one line of the grid.
template <typename T>
class LineTaps {
 public:
  explicit LineTaps(const KernelContext& ctx)
      : params_(ctx.params<Params>()),
        image_(ctx.plan<ImageSize>()),
        width_(ctx.InputShape(kGrid)[2]),
        offsets_(kBilinearTaps * width_),
        weights_(kBilinearTaps * width_) {}

  Taps<T> Of(const T* points) const {
    for (int64_t i = 0; i < width_; ++i) {
      const T x = Locate(params_, points[2 * i], image_.width).at;
      const T y = Locate(params_, points[2 * i + 1], image_.height).at;
      if (params_.nearest) {
        offsets_.data()[i] = PixelOffset(image_, Round(y), Round(x));
        weights_.data()[i] = 1;
      } else {
        SetBilinearTaps<T>(image_, y, x, 1, offsets_.data() + kBilinearTaps * i, weights_.data() + kBilinearTaps * i);
      }
    }
    return {params_.nearest ? 1 : kBilinearTaps, offsets_.data(), weights_.data()};
  }

 private:
  T Round(T at) const { return params_.halves_to_even ? std::nearbyint(at) : std::round(at); }

  const Params params_;
  const ImageSize image_;
  const int64_t width_;
  const Scratch<int64_t> offsets_;
  const Scratch<T> weights_;
};

template <typename T>
void GridSamplerCpu(const KernelContext& ctx) {
  if (ctx.OutputShape(0).numel() == 0) return;
  if (ctx.InputShape(kX).rank() == 5) return SampleVolume<T>(ctx);
  const int64_t channels = ctx.plan<ImageSize>().channels;
  const int64_t image_size = ctx.InputShape(kX).Product(1, 4);
  const Shape& grid = ctx.InputShape(kGrid);
  const double line_ns = static_cast<double>(grid[2]) * (kPointNs + static_cast<double>(channels));
  ctx.team().ParallelFor(grid[0] * grid[1], line_ns, [&](int64_t begin, int64_t end) {
    const LineTaps<T> taps(ctx);
    for (int64_t line = begin; line < end; ++line) {
      PixelLoops<T>::Best().blend(grid[2], channels, taps.Of(ctx.Input<T>(kGrid) + 2 * line * grid[2]),
                                  ctx.Input<T>(kX) + line / grid[1] * image_size,
                                  {ctx.Output<T>(0) + line * grid[2] * channels, channels});
    }
  });
}

// The gradient of one point of the grid, given its four taps and the gradient of its pixel.
template <typename T>
void PointGradient(const Params& params, const ImageSize& size, const T* image, const T* point, const int64_t* offsets,
                   const T* pixel_gradient, T* out) {
  std::array<T, kBilinearTaps> dots{};
  for (int tap = 0; tap < kBilinearTaps; ++tap) {
    if (offsets[tap] == kNoTap) continue;
    dots[tap] = size.channels == 1
                    ? *pixel_gradient * image[offsets[tap]]
                    : std::inner_product(pixel_gradient, pixel_gradient + size.channels, image + offsets[tap], T{0});
  }
  const Position<T> x = Locate(params, point[0], size.width);
  const Position<T> y = Locate(params, point[1], size.height);
  const T right = x.at - Floor(x.at);
  const T down = y.at - Floor(y.at);
  out[0] = x.slope * ((dots[1] - dots[0]) * (1 - down) + (dots[3] - dots[2]) * down);
  out[1] = y.slope * ((dots[2] - dots[0]) * (1 - right) + (dots[3] - dots[1]) * right);
}

template <typename T>
void ImageGradients(const KernelContext& ctx, int64_t n) {
  const auto& params = ctx.params<Params>();
  const auto& size = ctx.plan<ImageSize>();
  const int64_t image_size = ctx.InputShape(kX).Product(1, 4);
  const int64_t width = ctx.InputShape(kGrid)[2];
  const int64_t points = ctx.InputShape(kGrid)[1] * width;
  T* x_gradient = ctx.Output<T>(kXGradient);
  T* grid_gradient = ctx.Output<T>(kGridGradient);
  if (x_gradient != nullptr) std::fill_n(x_gradient + n * image_size, image_size, T{0});
  if (grid_gradient != nullptr && params.nearest) std::fill_n(grid_gradient + 2 * n * points, 2 * points, T{0});
  const LineTaps<T> line_taps(ctx);
  for (int64_t first = n * points; first < (n + 1) * points; first += width) {
    const T* grid = ctx.Input<T>(kGrid) + 2 * first;
    const T* gradients = ctx.Input<T>(kOutputGradient) + first * size.channels;
    const Taps<T> taps = line_taps.Of(grid);
    if (x_gradient != nullptr) {
      PixelLoops<T>::Best().spread(width, size.channels, taps, gradients, x_gradient + n * image_size);
    }
    const T* image = ctx.Input<T>(kX) + n * image_size;
    for (int64_t i = 0; i < width && grid_gradient != nullptr && !params.nearest; ++i) {
      PointGradient(params, size, image, grid + 2 * i, taps.offsets + kBilinearTaps * i, gradients + i * size.channels,
                    grid_gradient + 2 * (first + i));
    }
  }
}

template <typename T>
void GridSamplerGradientCpu(const KernelContext& ctx) {
  const auto& size = ctx.plan<ImageSize>();
  if (ctx.InputShape(kX).numel() == 0 && ctx.InputShape(kGrid).numel() == 0) return;
  const double image_ns =
      static_cast<double>(ctx.InputShape(kGrid).Product(1, 3)) * 2 * (kPointNs + static_cast<double>(size.channels));
  ctx.team().ParallelFor(size.batch, image_ns, [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) ImageGradients<T>(ctx, n);
  });
}

}  // namespace
}  // namespace grid_sampler

void AddGridSamplerOps(OpRegistry& registry) {
  using namespace grid_sampler;
  registry.Add(
      {.type = "grid_sampler",
       .doc = "Samples images or volumes at the points of Grid, linearly or at the nearest pixel.",
       .inputs = {{"X", kImage}, "Grid"},
       .outputs = {{"Output", kImage}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferShape,
       .flops = [](const OpContext& ctx) { return 2 * ctx.OutputShape(0).numel() * kBilinearTaps; },
       .touched = [](const OpContext& ctx,
                     int slot) { return slot == kX ? ctx.OutputShape(0).numel() * kBilinearTaps : kAllElements; },
       .layout = AlwaysChannelsLast,
       .gradient = "grid_sampler_grad",
       .kernels = SCULL_FLOAT_KERNELS(GridSamplerCpu)});
  registry.Add(
      {.type = "grid_sampler_grad",
       .doc = "The gradients of grid_sampler.",
       .inputs = {{"X", kImage}, "Grid", {"Output@GRAD", kImage}},
       .outputs = {{"X@GRAD", kOptional | kImage}, {"Grid@GRAD", kOptional}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferGradientShape,
       .flops = [](const OpContext& ctx) { return 4 * ctx.InputShape(kOutputGradient).numel() * kBilinearTaps; },
       .touched =
           [](const OpContext& ctx, int slot) {
             return slot == kX ? ctx.InputShape(kOutputGradient).numel() * kBilinearTaps : kAllElements;
           },
       .layout = AlwaysChannelsLast,
       .kernels = SCULL_FLOAT_KERNELS(GridSamplerGradientCpu)});
}

}  // namespace scull::core
