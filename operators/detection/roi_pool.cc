// Pooling of boxes whose corners are rounded to whole pixels.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/index_walk.h"
#include "operators/typed_kernels.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace roi_pool {
namespace {

enum { kX, kRois, kRoisNum, kRoisLod };

struct Params {
  int64_t height;
  int64_t width;
  float scale;
  int64_t channels;  // Only psroi_pool has them. There each cell is the mean of a channel of its own.
};

template <bool IsByPosition>
std::any Parse(const Attributes& attrs) {
  constexpr int64_t kMost = 1 << 16;
  const Params params{attrs.Int("pooled_height", 1), attrs.Int("pooled_width", 1), attrs.Float("spatial_scale", 1),
                      IsByPosition ? attrs.Int("output_channels", 1) : 0};
  const auto [least, most] = std::minmax({params.height, params.width, IsByPosition ? params.channels : 1});
  Require(least > 0 && most <= kMost, "the pooled size and channels must be from 1 to {}", kMost);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 4);
  const int64_t rois = ctx.InputOfRank(kRois, 2)[0];
  ctx.RequireShape(kRois, {rois, 4});
  const int64_t needed = params.channels * params.height * params.width;
  Require(needed == 0 || needed == x[1], "X has {} channels; it must have {}, one for each cell of the output", x[1],
          needed);
  ctx.SetOutputType(
      0, {ctx.InputType(kX).dtype, {rois, needed == 0 ? x[1] : params.channels, params.height, params.width}});
}

// The pixels of each cell along one axis of a box.
template <typename T>
std::vector<std::pair<int64_t, int64_t>> Cells(const Params& params, T from, T to, int64_t cells, int64_t pixels) {
  Require(std::isfinite(to - from), "a box runs from {} to {}; it must be finite", from, to);
  const bool is_by_position = params.channels > 0;
  const T start = is_by_position ? std::round(from) * params.scale : std::round(from * params.scale);
  const T length = is_by_position ? std::max<T>((std::round(to) + 1) * params.scale - start, 0.1)
                                  : std::max<T>(std::round(to * params.scale) - start + 1, 1);
  const T size = length / static_cast<T>(cells);
  const auto inside = [&](T at) { return at > 0 ? static_cast<int64_t>(std::min(at, static_cast<T>(pixels))) : 0; };
  // The two ops round at different points, which decides the pixel where a cell ends on one.
  const T before = is_by_position ? start : 0;
  const T after = start - before;
  std::vector<std::pair<int64_t, int64_t>> spans(cells);
  for (int64_t cell = 0; cell < cells; ++cell)
    spans[cell] = {inside(std::floor(static_cast<T>(cell) * size + before) + after),
                   inside(std::ceil(static_cast<T>(cell + 1) * size + before) + after)};
  return spans;
}

template <typename T>
void PoolBox(const Params& params, const Corners<T>& box, const Shape& x, const T* image, T* out) {
  const bool is_by_position = params.channels > 0;
  const auto rows = Cells(params, box.y1, box.y2, params.height, x[2]);
  const auto columns = Cells(params, box.x1, box.x2, params.width, x[3]);
  const int64_t cells = params.height * params.width;
  for (int64_t at = 0; at < (is_by_position ? params.channels : x[1]) * cells; ++at) {
    const T* plane = image + (is_by_position ? at : at / cells) * x[2] * x[3];
    const auto [top, bottom] = rows[at % cells / params.width];
    const auto [left, right] = columns[at % params.width];
    T result = is_by_position ? 0 : std::numeric_limits<T>::lowest();
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t i = row * x[3] + left; i < row * x[3] + right; ++i)
        result = is_by_position ? result + plane[i] : std::max(result, plane[i]);
    }
    if (bottom <= top || right <= left) {
      out[at] = 0;
    } else {
      out[at] = is_by_position ? result / static_cast<T>((bottom - top) * (right - left)) : result;
    }
  }
}

template <typename T>
void PoolCpu(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  const Shape& out = ctx.OutputShape(0);
  if (out[0] == 0) return;
  const std::vector<int64_t> images = ImageOfEachRow(ctx, kRois, kRoisNum, kRoisLod, x[0]);
  ctx.team().ParallelFor(out[0], 16.0 * static_cast<double>(out.Product(1, 4)), [&](int64_t begin, int64_t end) {
    for (int64_t roi = begin; roi < end; ++roi) {
      const int64_t image = images[roi];
      PoolBox(ctx.params<Params>(), ctx.Input<Corners<T>>(kRois)[roi], x, ctx.Input<T>(kX) + image * x.Product(1, 4),
              ctx.Output<T>(0) + roi * out.Product(1, 4));
    }
  });
}

}  // namespace
}  // namespace roi_pool

void AddRoiPoolOps(OpRegistry& registry) {
  using namespace roi_pool;
  OpDef op{.type = "roi_pool",
           .doc = "The maximum of each cell of each box of a feature map.",
           .inputs = {"X", "ROIs", {"RoisNum", kOptional | kAnyType}, {"RoisLod", kOptional | kAnyType}},
           .outputs = {"Out"},
           .parse = Parse<false>,
           .infer_shape = InferShape,
           .flops = OneFlopAnElement<>,
           .kernels = SCULL_FLOAT_KERNELS(PoolCpu)};
  registry.Add(op);
  op.type = "psroi_pool";
  op.doc = "The mean of each cell of each box, from a channel that is that cell's own.";
  op.parse = Parse<true>;
  registry.Add(std::move(op));
}

}  // namespace scull::core
