#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/logistic.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace yolo_box {
namespace {

enum { kX, kImageSizes };
enum { kBoxes, kScores };
// An anchor's channels. If there are predicted overlaps, one for each anchor comes before all of these.
enum { kCentre = 0, kSize = 2, kObjectness = 4, kClasses = 5 };

struct Params {
  std::vector<int64_t> anchors;  // Width, height, width...
  int64_t classes;
  float threshold;
  float stride;
  bool clips;
  float scale;
  bool has_overlaps;
  float overlap_weight;
  bool assumes_square;

  int64_t anchor_count() const { return std::ssize(anchors) / 2; }
};

std::any Parse(const Attributes& attrs) {
  Params params{attrs.Ints("anchors"),
                attrs.Int("class_num", 1),
                attrs.Float("conf_thresh", 0.01F),
                attrs.Float("downsample_ratio", 32),
                attrs.Bool("clip_bbox", true),
                attrs.Float("scale_x_y", 1),
                attrs.Bool("iou_aware", false),
                attrs.Float("iou_aware_factor", 0.5F),
                attrs.Bool("scull.square", false)};
  Require(!params.anchors.empty() && params.anchors.size() % 2 == 0, "it has {} anchor sizes; they must be pairs",
          params.anchors.size());
  Require(params.classes > 0 && params.classes <= INT32_MAX, "class_num is {}; it must be positive", params.classes);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 4);
  const int64_t anchors = params.anchor_count();
  ctx.RequireShape(kX, {x[0], anchors * (kClasses + params.classes + (params.has_overlaps ? 1 : 0)), x[2], x[3]});
  ctx.RequireShape(kImageSizes, {x[0], 2});
  Require(ctx.InputType(kImageSizes).dtype == DataType::kInt32, "ImgSize must be int32");
  ctx.SetOutput(kBoxes, {x[0], anchors * x[2] * x[3], 4});
  ctx.SetOutput(kScores, {x[0], anchors * x[2] * x[3], params.classes});
}

template <typename T>
void YoloBoxCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  const int64_t anchors = params.anchor_count();
  const int64_t cells = x[2] * x[3];
  const std::array<T, 2> grid = {static_cast<T>(x[params.assumes_square ? 2 : 3]), static_cast<T>(x[2])};
  std::fill_n(ctx.Output<T>(kBoxes), ctx.OutputShape(kBoxes).numel(), 0);
  std::fill_n(ctx.Output<T>(kScores), ctx.OutputShape(kScores).numel(), 0);
  for (int64_t i = 0; i < x[0] * anchors * cells; ++i) {
    const int64_t image = i / (anchors * cells);
    const int64_t anchor = i / cells % anchors;
    const int64_t cell = i % cells;
    const T* at_cell = ctx.Input<T>(kX) + image * x[1] * cells + cell;
    const T* in = at_cell + ((params.has_overlaps ? anchors : 0) + anchor * (kClasses + params.classes)) * cells;
    T confidence = Sigmoid(in[kObjectness * cells]);
    if (params.has_overlaps) {
      const T weight = params.overlap_weight;
      confidence = std::pow(confidence, 1 - weight) * std::pow(Sigmoid(at_cell[anchor * cells]), weight);
    }
    if (confidence < params.threshold) continue;

    T* box = ctx.Output<T>(kBoxes) + 4 * i;
    for (const int axis : {0, 1}) {
      const auto extent = static_cast<T>(ctx.Input<int32_t>(kImageSizes)[2 * image + 1 - axis]);
      const auto position = static_cast<T>(axis == 0 ? cell % x[3] : cell / x[3]);
      const T within = Sigmoid(in[(kCentre + axis) * cells]) * params.scale - (params.scale - 1) / 2;
      const T centre = (position + within) * extent / grid[axis];
      const T size = std::exp(in[(kSize + axis) * cells]) * static_cast<T>(params.anchors[2 * anchor + axis]) * extent /
                     (params.stride * grid[axis]);
      box[axis] = params.clips ? std::max<T>(0, centre - size / 2) : centre - size / 2;
      box[axis + 2] = params.clips ? std::min(extent - 1, centre + size / 2) : centre + size / 2;
    }
    T* scores = ctx.Output<T>(kScores) + i * params.classes;
    for (int64_t label = 0; label < params.classes; ++label)
      scores[label] = confidence * Sigmoid(in[(kClasses + label) * cells]);
  }
}

}  // namespace
}  // namespace yolo_box

void AddYoloBoxOp(OpRegistry& registry) {
  using namespace yolo_box;
  registry.Add(
      {.type = "yolo_box",
       .doc = "Boxes and class scores from a YOLO head.",
       .inputs = {"X", {"ImgSize", kAnyType}},
       .outputs = {"Boxes", "Scores"},
       .resolve = [](OpDesc& op, Release release) { op.attrs.Set("scull.square", int64_t{release == Release::k1_8}); },
       .parse = Parse,
       .infer_shape = InferShape,
       .flops = [](const OpContext& ctx) { return 4 * ctx.InputShape(kX).numel(); },
       .kernels = SCULL_FLOAT_KERNELS(YoloBoxCpu)});
}

}  // namespace scull::core
