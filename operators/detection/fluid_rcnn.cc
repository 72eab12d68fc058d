// Steps of Faster R-CNN that are ops in Paddle 1.x, and that later releases build from tensor arithmetic.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace fluid_rcnn {
namespace {

struct Anchors {
  std::vector<std::array<double, 2>> sizes;  // Width and height.
  std::vector<double> stride;
  std::vector<double> variances;
  double offset;
};

std::any ParseAnchors(const Attributes& attrs) {
  Anchors anchors{{}, attrs.Doubles("stride"), attrs.Doubles("variances"), attrs.Double("offset", 0.5)};
  if (anchors.stride.empty()) anchors.stride = {16, 16};
  Require(anchors.stride.size() == 2 && anchors.variances.size() == 4, "it must have 2 strides and 4 variances");
  for (const double ratio : attrs.Doubles("aspect_ratios")) {
    const double width = std::round(std::sqrt(anchors.stride[0] * anchors.stride[1] / ratio));
    for (const double size : attrs.Doubles("anchor_sizes")) {
      anchors.sizes.push_back({size / anchors.stride[0] * width, size / anchors.stride[1] * std::round(width * ratio)});
    }
  }
  return anchors;
}

void InferAnchors(ShapeContext& ctx) {
  const Shape& cells = ctx.InputOfRank(0, 4);
  for (const int slot : {0, 1}) ctx.SetOutput(slot, {cells[2], cells[3], std::ssize(ctx.params<Anchors>().sizes), 4});
}

template <typename T>
void AnchorsCpu(const KernelContext& ctx) {
  const auto& anchors = ctx.params<Anchors>();
  const Shape& shape = ctx.OutputShape(0);
  for (int64_t i = 0; i < shape.numel(); ++i) {
    const int64_t axis = i % 2;
    const int64_t cell = i / 4 / shape[2];
    const auto position = static_cast<double>(axis == 0 ? cell % shape[1] : cell / shape[1]);
    const double centre = position * anchors.stride[axis] + anchors.offset * (anchors.stride[axis] - 1);
    const double half = (anchors.sizes[i / 4 % shape[2]][axis] - 1) / 2;
    ctx.Output<T>(0)[i] = static_cast<T>(i % 4 < 2 ? centre - half : centre + half);
    ctx.Output<T>(1)[i] = static_cast<T>(anchors.variances[i % 4]);
  }
}

enum { kBoxes, kImageInfo };

void InferClip(ShapeContext& ctx) {
  const Shape& boxes = ctx.InputShape(kBoxes);
  Require(boxes.rank() >= 2 && boxes.back() == 4, "Input is {}; its last size must be 4", boxes);
  ctx.RequireShape(kImageInfo, {std::ssize(ctx.Sequences(kBoxes)) - 1, 3});
  InferSameShape(ctx);
}

template <typename T>
void ClipCpu(const KernelContext& ctx) {
  const TensorType& boxes = ctx.InputType(kBoxes);
  const Lod::Level& offsets = boxes.lod.innermost();
  const int64_t row = boxes.shape.Product(1, boxes.shape.rank());
  for (size_t image = 0; image + 1 < offsets.size(); ++image) {
    const T* info = ctx.Input<T>(kImageInfo) + 3 * image;  // Height, width, and the scale from the original.
    for (int64_t i = offsets[image] * row; i < offsets[image + 1] * row; ++i) {
      const T last_pixel = std::round(info[1 - i % 2] / info[2]) - 1;
      ctx.Output<T>(0)[i] = std::max<T>(std::min(ctx.Input<T>(kBoxes)[i], last_pixel), 0);
    }
  }
}

enum { kRois, kScores };

void CheckLevels(ShapeContext& ctx) {
  Require(ctx.InputCount(kScores) == ctx.InputCount(kRois), "it must have as many levels of scores as of boxes");
  for (int level = 0; level < ctx.InputCount(kRois); ++level) {
    const int64_t count = ctx.Sequences(kRois, level).back();
    Require(ctx.InputShape(kRois, level) == Shape{count, 4} && ctx.InputShape(kScores, level).numel() == count,
            "level {} has the boxes {} and the scores {}; they must be [n, 4] and [n, 1]", level,
            ctx.InputShape(kRois, level), ctx.InputShape(kScores, level));
  }
}

template <typename T>
void CollectCpu(const KernelContext& ctx) {
  std::vector<Candidate<T>> candidates;  // Each labelled with its image.
  for (int level = 0; level < ctx.InputCount(kRois); ++level) {
    const Lod::Level& offsets = ctx.InputType(kRois, level).lod.innermost();
    for (int64_t image = 0; image + 1 < std::ssize(offsets); ++image) {
      for (int64_t i = offsets[image]; i < offsets[image + 1]; ++i) {
        candidates.push_back({ctx.Input<T>(kScores, level)[i], i, ctx.Input<Corners<T>>(kRois, level)[i], image});
      }
    }
  }
  KeepBest(candidates, ctx.params<int64_t>());
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.label < b.label; });
  Lod::Level offsets = {0};  // As in Paddle, an image after the first that keeps no box gets no sequence.
  for (int64_t i = 0; i < std::ssize(candidates); ++i) {
    if (candidates[i].label != (i == 0 ? 0 : candidates[i - 1].label)) offsets.push_back(i);
  }
  offsets.push_back(std::ssize(candidates));
  auto* out = ctx.AllocateOutput<Corners<T>>(
      0, {.dtype = DataTypeOf<T>(), .shape = {offsets.back(), 4}, .lod = Lod({offsets})});
  for (const Candidate<T>& candidate : candidates) *out++ = candidate.box;
}

}  // namespace
}  // namespace fluid_rcnn

void AddFluidRcnnOps(OpRegistry& registry) {
  using namespace fluid_rcnn;
  registry.Add({.type = "anchor_generator",
                .doc = "Faster R-CNN's anchors for each cell of a feature map.",
                .inputs = {{"Input", kShapeOnly}},
                .outputs = {"Anchors", "Variances"},
                .parse = ParseAnchors,
                .infer_shape = InferAnchors,
                .kernels = SCULL_FLOAT_KERNELS(AnchorsCpu)});
  registry.Add({.type = "box_clip",
                .doc = "Boxes clipped to their original image.",
                .inputs = {"Input", "ImInfo"},
                .outputs = {"Output"},
                .infer_shape = InferClip,
                .kernels = SCULL_FLOAT_KERNELS(ClipCpu)});
  registry.Add({.type = "collect_fpn_proposals",
                .doc = "The best boxes of all levels of a feature pyramid, by image.",
                .inputs = {{"MultiLevelRois", kList}, {"MultiLevelScores", kList}},
                .outputs = {"FpnRois"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("post_nms_topN", -1)); },
                .infer_shape = CheckLevels,
                .sizes_outputs = true,
                .kernels = SCULL_FLOAT_KERNELS(CollectCpu)});
}

}  // namespace scull::core
