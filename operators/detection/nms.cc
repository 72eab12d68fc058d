// Non-maximum suppression.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace nms {
namespace {

enum { kBoxes, kScores, kRoisNum };
enum { kOut, kIndex, kCounts };

struct Params {
  int64_t background;
  float score_threshold;
  int64_t top_of_class;
  int64_t top_of_image;
  Suppression suppression;
  bool has_lod;
  bool marks_nothing_found;  // By a single -1, rather than by no rows.
  // For matrix_nms, which lowers the scores of overlapping boxes instead.
  bool decays;
  float post_threshold;
  bool is_gaussian;
  float sigma;
};

void Resolve(OpDesc& op, Release release) {
  const bool is_matrix = op.type == "matrix_nms";
  op.attrs.Set("scull.lod", int64_t{is_matrix ? release == Release::k1_8 : op.type != "multiclass_nms3"});
  op.attrs.Set("scull.marks_nothing_found", int64_t{op.type == "multiclass_nms"});
  op.attrs.Set("scull.decays", int64_t{is_matrix});
}

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("background_label", 0),
                attrs.Float("score_threshold", 0),
                attrs.Int("nms_top_k", -1),
                attrs.Int("keep_top_k", -1),
                {attrs.Float("nms_threshold", 0.3F), attrs.Float("nms_eta", 1), !attrs.Bool("normalized", true)},
                attrs.Bool("scull.lod", false),
                attrs.Bool("scull.marks_nothing_found", false),
                attrs.Bool("scull.decays", false),
                attrs.Float("post_threshold", 0),
                attrs.Bool("use_gaussian", false),
                attrs.Float("gaussian_sigma", 2)};
}

// Either the classes share boxes [images, boxes, 4], or each has its own, [boxes, classes, 4].
void CheckShapes(ShapeContext& ctx) {
  const Shape& boxes = ctx.InputOfRank(kBoxes, 3);
  const Shape& scores = ctx.InputShape(kScores);
  Require(boxes[2] == 4, "BBoxes has {} numbers for a box; only corners (4) are supported, not polygons", boxes[2]);
  const bool shared = scores.rank() == 3 && scores[0] == boxes[0] && scores[2] == boxes[1];
  Require(shared || (scores == boxes.Axes(0, 2) && !ctx.params<Params>().decays),
          "Scores is {} and BBoxes is {}; they must be [images, classes, boxes] and [images, boxes, 4]", scores, boxes);
}

template <typename T>
void Decay(const Params& params, std::vector<Candidate<T>>& candidates) {
  std::vector<T> largest_overlaps;  // Of each box, with a better one.
  for (Candidate<T>& candidate : candidates) {
    T largest = 0;
    T decay = 1;
    for (size_t better = 0; better < largest_overlaps.size(); ++better) {
      const T overlap = candidate.box.Overlap(candidates[better].box, params.suppression.counts_pixels);
      const T excused = largest_overlaps[better];
      largest = std::max(largest, overlap);
      decay = std::min(decay, params.is_gaussian ? std::exp((excused * excused - overlap * overlap) * params.sigma)
                                                 : (1 - overlap) / (1 - excused));
    }
    largest_overlaps.push_back(largest);
    candidate.score *= decay;
  }
  std::erase_if(candidates, [&](const Candidate<T>& candidate) { return candidate.score <= params.post_threshold; });
}

// Of the image whose boxes are the rows [begin, end), counted through the batch.
template <typename T>
std::vector<Candidate<T>> Detect(const KernelContext& ctx, int64_t image, int64_t begin, int64_t end) {
  const auto& params = ctx.params<Params>();
  const bool shares_boxes = ctx.InputShape(kScores).rank() == 3;
  const int64_t classes = ctx.InputShape(kScores)[1];
  const auto* boxes = ctx.Input<Corners<T>>(kBoxes);
  const T* scores = ctx.Input<T>(kScores);
  const auto detect = [&](int64_t label) {
    std::vector<Candidate<T>> of_class;
    for (int64_t row = begin; row < end && label != params.background; ++row) {
      const int64_t index = shares_boxes ? row : row * classes + label;
      const T score = scores[shares_boxes ? (image * classes + label) * (end - begin) + row - begin : index];
      if (score > params.score_threshold) of_class.push_back({score, index, boxes[index], label});
    }
    KeepBest(of_class, params.top_of_class);
    params.decays ? Decay(params, of_class) : params.suppression.Apply(of_class, params.top_of_image);
    of_class.shrink_to_fit();
    return of_class;
  };
  constexpr double kScoreNs = 2;
  std::vector<std::vector<Candidate<T>>> by_class(begin < end ? classes : 0);
  ctx.team().ParallelFor(std::ssize(by_class), static_cast<double>(end - begin) * kScoreNs,
                         [&](int64_t label, int64_t end_label) {
                           for (; label < end_label; ++label) by_class[label] = detect(label);
                         });
  std::vector<Candidate<T>> found;
  for (const std::vector<Candidate<T>>& of_class : by_class)
    found.insert(found.end(), of_class.begin(), of_class.end());
  const auto order_in_output = [&] {
    std::stable_sort(found.begin(), found.end(), [&](const Candidate<T>& a, const Candidate<T>& b) {
      return a.label < b.label || (a.label == b.label && !shares_boxes && a.index < b.index);
    });
  };
  if (!shares_boxes) order_in_output();  // It decides among equal scores.
  KeepBest(found, params.top_of_image);
  if (!params.decays) order_in_output();
  return found;
}

template <typename T>
void MulticlassCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& boxes = ctx.InputShape(kBoxes);
  Lod::Level rows;
  if (ctx.InputShape(kScores).rank() == 3) {
    for (int64_t image = 0; image <= boxes[0]; ++image) rows.push_back(image * boxes[1]);
  } else {
    rows = RowsOfImages(ctx, kBoxes, kRoisNum);
  }
  std::vector<Candidate<T>> found;
  Lod::Level offsets = {0};
  for (int64_t image = 0; image + 1 < std::ssize(rows); ++image) {
    const std::vector<Candidate<T>> in_image = Detect<T>(ctx, image, rows[image], rows[image + 1]);
    found.insert(found.end(), in_image.begin(), in_image.end());
    offsets.push_back(std::ssize(found));
  }
  WriteCounts(ctx, kCounts, offsets);
  const Lod lod = params.has_lod ? Lod({offsets}) : Lod();
  auto* index =
      ctx.AllocateOutput<int32_t>(kIndex, {.dtype = DataType::kInt32, .shape = {offsets.back(), 1}, .lod = lod});
  if (found.empty() && params.marks_nothing_found) {
    *ctx.AllocateOutput<T>(kOut, {.dtype = DataTypeOf<T>(), .shape = {1, 1}, .lod = Lod({{0, 1}})}) = -1;
    return;
  }
  T* out = ctx.AllocateOutput<T>(kOut, {.dtype = DataTypeOf<T>(), .shape = {offsets.back(), 6}, .lod = lod});
  for (const auto& [score, position, box, label] : found) {
    for (const T value : {static_cast<T>(label), score, box.x1, box.y1, box.x2, box.y2}) *out++ = value;
    if (index != nullptr) *index++ = static_cast<int32_t>(position);
  }
}

template <typename T>
void PlainCpu(const KernelContext& ctx) {
  std::vector<Candidate<T>> candidates;
  candidates.reserve(ctx.InputShape(kBoxes)[0]);
  for (int64_t i = 0; i < ctx.InputShape(kBoxes)[0]; ++i)
    candidates.push_back({0, i, ctx.Input<Corners<T>>(kBoxes)[i]});
  ctx.params<Suppression>().Apply(candidates);
  auto* out = ctx.AllocateOutput<int64_t>(kOut, {DataType::kInt64, {std::ssize(candidates)}});
  for (const Candidate<T>& kept : candidates) *out++ = kept.index;
}

OpDef MulticlassOp(const char* type, const char* doc, const char* counts) {
  return {.type = type,
          .doc = doc,
          .inputs = {"BBoxes", "Scores", {"RoisNum", kOptional | kAnyType}},
          .outputs = {"Out", {"Index", kOptional}, {counts, kOptional}},
          .resolve = Resolve,
          .parse = Parse,
          .infer_shape = CheckShapes,
          .sizes_outputs = true,
          .kernels = SCULL_FLOAT_KERNELS(MulticlassCpu)};
}

}  // namespace
}  // namespace nms

void AddNmsOps(OpRegistry& registry) {
  using namespace nms;
  registry.Add(MulticlassOp("multiclass_nms",
                            "Rows of (label, score, box) left by suppression within each class, with images as LoD.",
                            "NmsRoisNum"));
  registry.Add(MulticlassOp("multiclass_nms2", "As multiclass_nms, with each row's index.", "NmsRoisNum"));
  registry.Add(
      MulticlassOp("multiclass_nms3", "As multiclass_nms2, with counts for the images instead of LoD.", "NmsRoisNum"));
  registry.Add(MulticlassOp("matrix_nms",
                            "As multiclass_nms3, but overlap lowers a score rather than dropping the box.", "RoisNum"));
  registry.Add({.type = "nms",
                .doc = "The indices of the boxes that overlap no earlier kept box.",
                .inputs = {"Boxes"},
                .outputs = {"KeepBoxesIdxs"},
                .parse = [](const Attributes& attrs) { return std::any(Suppression{attrs.Float("iou_threshold", 1)}); },
                .infer_shape =
                    [](ShapeContext& ctx) {
                      ctx.RequireShape(kBoxes, {ctx.InputOfRank(kBoxes, 2)[0], 4});
                    },
                .sizes_outputs = true,
                .kernels = SCULL_FLOAT_KERNELS(PlainCpu)});
}

}  // namespace scull::core
