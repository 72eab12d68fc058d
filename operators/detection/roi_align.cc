#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace roi_align {
namespace {

enum { kX, kRois, kRoisNum, kRoisLod };

// Along one axis of one output cell. A box that needs more is far larger than any image.
constexpr int64_t kMostSamples = 1 << 14;

struct Params {
  int64_t height;
  int64_t width;
  float scale;
  int64_t samples;  // If not positive, about one for each pixel.
  bool is_aligned;
};

std::any Parse(const Attributes& attrs) {
  const Params params{attrs.Int("pooled_height", 1), attrs.Int("pooled_width", 1), attrs.Float("spatial_scale", 1),
                      attrs.Int("sampling_ratio", -1), attrs.Bool("aligned", false)};
  Require(params.height > 0 && params.width > 0, "the pooled size is {}x{}; it must be positive", params.height,
          params.width);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 4);
  const int64_t rois = ctx.InputOfRank(kRois, 2)[0];
  ctx.RequireShape(kRois, {rois, 4});
  ctx.SetOutputType(0, {ctx.InputType(kX).dtype, {rois, x[1], params.height, params.width}});
}

// Bilinear samples are separable, so the mean of a cell's samples is a product of weights on rows and on columns.
template <typename T>
struct Tap {
  int64_t pixel;
  T weight;
};

template <typename T>
std::vector<std::vector<Tap<T>>> TapsOfCells(const Params& params, T from, T to, int64_t cells, int64_t pixels) {
  const T shift = params.is_aligned ? 0.5 : 0;
  const T start = from * params.scale - shift;
  const T length = to * params.scale - shift - start;
  const T cell_size = (params.is_aligned ? length : std::max<T>(length, 1)) / static_cast<T>(cells);
  const T samples = params.samples > 0 ? static_cast<T>(params.samples) : std::ceil(cell_size);
  Require(std::isfinite(start) && std::abs(samples) <= kMostSamples,
          "a box runs from {} to {}; it must be finite and near the image", from, to);
  std::vector<std::vector<Tap<T>>> taps(cells);
  for (int64_t cell = 0; cell < cells && pixels > 0; ++cell) {
    const auto add = [&](int64_t pixel, T weight) {
      const auto known = std::ranges::find(taps[cell], pixel, &Tap<T>::pixel);
      (known != taps[cell].end() ? *known : taps[cell].emplace_back(Tap<T>{pixel, 0})).weight += weight / samples;
    };
    for (int64_t i = 0; i < static_cast<int64_t>(samples); ++i) {
      const T at = start + cell_size * (static_cast<T>(cell) + (static_cast<T>(i) + T{0.5}) / samples);
      if (!(at >= -1 && at <= static_cast<T>(pixels))) continue;
      const T inside = std::clamp<T>(at, 0, static_cast<T>(pixels - 1));
      const auto before = static_cast<int64_t>(inside);
      add(before, 1 - (inside - static_cast<T>(before)));
      add(std::min(before + 1, pixels - 1), inside - static_cast<T>(before));
    }
  }
  return taps;
}

template <typename T>
void RoiAlignCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  const int64_t rois = ctx.InputShape(kRois)[0];
  if (rois == 0) return;
  const std::vector<int64_t> images = ImageOfEachRow(ctx, kRois, kRoisNum, kRoisLod, x[0]);
  const int64_t channels = x[1];
  const int64_t per_roi = params.height * params.width * channels;
  ctx.team().ParallelFor(rois, 4.0 * static_cast<double>(per_roi), [&](int64_t begin, int64_t end) {
    std::fill_n(ctx.Output<T>(0) + begin * per_roi, (end - begin) * per_roi, 0);
    for (int64_t roi = begin; roi < end; ++roi) {
      const Corners<T>& box = ctx.Input<Corners<T>>(kRois)[roi];
      const int64_t image = images[roi];
      const auto columns = TapsOfCells(params, box.x1, box.x2, params.width, x[3]);
      T* out = ctx.Output<T>(0) + roi * per_roi;
      for (const auto& row_taps : TapsOfCells(params, box.y1, box.y2, params.height, x[2])) {
        for (const auto& column_taps : columns) {
          for (const Tap<T>& row : row_taps) {
            for (const Tap<T>& column : column_taps) {
              const T* in = ctx.Input<T>(kX) + ((image * x[2] + row.pixel) * x[3] + column.pixel) * channels;
              const T weight = row.weight * column.weight;
              for (int64_t c = 0; c < channels; ++c) out[c] += weight * in[c];
            }
          }
          out += channels;
        }
      }
    }
  });
}

}  // namespace
}  // namespace roi_align

void AddRoiAlignOp(OpRegistry& registry) {
  using namespace roi_align;
  registry.Add({.type = "roi_align",
                .doc = "Each box of a feature map resampled to a fixed size.",
                .inputs = {{"X", kImage}, "ROIs", {"RoisNum", kOptional | kAnyType}, {"RoisLod", kOptional | kAnyType}},
                .outputs = {{"Out", kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 32 * ctx.OutputShape(0).numel(); },
                // Like the FLOPs, this takes each bin to have four samples, of four pixels each.
                .touched =
                    [](const OpContext& ctx, int slot) {
                      return slot == kX ? FlopsOf(16.0 * static_cast<double>(ctx.OutputShape(0).numel()))
                                        : kAllElements;
                    },
                .layout = AlwaysChannelsLast,
                .kernels = SCULL_FLOAT_KERNELS(RoiAlignCpu)});
}

}  // namespace scull::core
