// The first stage of Faster R-CNN and its kin: proposing boxes, and dealing them out to the levels of a pyramid.
#include <cmath>
#include <tuple>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"

namespace scull::core {
namespace proposals {
namespace {

namespace generate {

enum { kScores, kDeltas, kImageSizes, kAnchors, kVariances };
enum { kRois, kProbabilities, kCounts };

struct Params {
  int64_t before_suppression;
  int64_t after_suppression;
  float smallest;
  Suppression suppression;
  bool is_version_1;  // Images come with the scale from their original, in which sizes count, and go as LoD.
  bool may_find_nothing;
};

std::any Parse(const Attributes& attrs) {
  const auto limit = [&](const char* name) { return attrs.Int(name, -1) > 0 ? attrs.Int(name, -1) : -1; };
  return Params{limit("pre_nms_topN"),
                limit("post_nms_topN"),
                std::max(attrs.Float("min_size", 0), 1.0F),
                {attrs.Float("nms_thresh", 0), attrs.Float("eta", 1), attrs.Bool("pixel_offset", true)},
                attrs.Bool("scull.version_1", false),
                attrs.Bool("scull.may_find_nothing", false)};
}

void CheckShapes(ShapeContext& ctx) {
  const Shape& scores = ctx.InputOfRank(kScores, 4);
  ctx.RequireShape(kDeltas, {scores[0], 4 * scores[1], scores[2], scores[3]});
  ctx.RequireShape(kImageSizes, {scores[0], ctx.params<Params>().is_version_1 ? 3 : 2});
  for (const int slot : {kAnchors, kVariances}) ctx.RequireElements(slot, 4 * scores.Product(1, 4));
}

// Everything is in channels-last order, which is that of the anchors.
template <typename T>
std::vector<Candidate<T>> Propose(const KernelContext& ctx, int64_t image) {
  const auto& params = ctx.params<Params>();
  const int64_t count = ctx.InputShape(kScores).Product(1, 4);
  std::vector<Candidate<T>> candidates;
  candidates.reserve(count);
  for (int64_t i = 0; i < count; ++i) candidates.push_back({ctx.Input<T>(kScores)[image * count + i], i});
  KeepBest(candidates, params.before_suppression);

  const T edge = params.suppression.counts_pixels ? 1 : 0;
  const T largest_growth = std::log(T{1000} / 16);
  const T* image_size = ctx.Input<T>(kImageSizes) + ctx.InputShape(kImageSizes)[1] * image;
  for (Candidate<T>& candidate : candidates) {
    const T* anchor = ctx.Input<T>(kAnchors) + 4 * candidate.index;
    const T* variance = ctx.Input<T>(kVariances) + 4 * candidate.index;
    const T* delta = ctx.Input<T>(kDeltas) + 4 * (image * count + candidate.index);
    const auto ends = [&](int axis) {
      const T size = anchor[axis + 2] - anchor[axis] + edge;
      const T centre = variance[axis] * delta[axis] * size + anchor[axis] + size / 2;
      const T half = std::exp(std::min(variance[axis + 2] * delta[axis + 2], largest_growth)) * size / 2;
      const auto clip = [&](T at) { return std::max<T>(std::min(at, image_size[1 - axis] - edge), 0); };
      return std::pair(clip(centre - half), clip(centre + half - edge));
    };
    std::tie(candidate.box.x1, candidate.box.x2) = ends(0);
    std::tie(candidate.box.y1, candidate.box.y2) = ends(1);
  }
  const T scale = params.is_version_1 ? image_size[2] : 1;
  std::erase_if(candidates, [&](const Candidate<T>& candidate) {
    return !(std::min(candidate.box.Width(0), candidate.box.Height(0)) / scale + edge >= params.smallest);
  });
  if (candidates.empty() && !params.may_find_nothing) return {Candidate<T>{}};  // The second stage expects a box.
  if (params.suppression.threshold <= 0) return candidates;
  params.suppression.Apply(candidates, params.after_suppression);
  return candidates;
}

template <typename T>
void RunCpu(const KernelContext& ctx) {
  std::vector<Candidate<T>> found;
  Lod::Level offsets = {0};
  for (int64_t image = 0; image < ctx.InputShape(kScores)[0]; ++image) {
    const std::vector<Candidate<T>> in_image = Propose<T>(ctx, image);
    found.insert(found.end(), in_image.begin(), in_image.end());
    offsets.push_back(std::ssize(found));
  }
  WriteCounts(ctx, kCounts, offsets);
  const Lod lod = ctx.params<Params>().is_version_1 ? Lod({offsets}) : Lod();
  auto* rois =
      ctx.AllocateOutput<Corners<T>>(kRois, {.dtype = DataTypeOf<T>(), .shape = {offsets.back(), 4}, .lod = lod});
  T* scores =
      ctx.AllocateOutput<T>(kProbabilities, {.dtype = DataTypeOf<T>(), .shape = {offsets.back(), 1}, .lod = lod});
  for (const Candidate<T>& candidate : found) {
    *rois++ = candidate.box;
    *scores++ = candidate.score;
  }
}

}  // namespace generate

namespace distribute {

enum { kRois, kRoisNum };
enum { kRoisOfLevels, kRestoreIndex, kCountsOfLevels };

struct Params {
  double lowest_level;
  double highest_level;
  double reference_level;
  double reference_size;
  bool counts_pixels;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Double("min_level", 0), attrs.Double("max_level", 0), attrs.Double("refer_level", 0),
                attrs.Double("refer_scale", 1), attrs.Bool("pixel_offset", true)};
}

void CheckShapes(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.RequireShape(kRois, {ctx.InputOfRank(kRois, 2)[0], 4});
  const double levels = params.highest_level - params.lowest_level + 1;
  Require(ctx.OutputCount(kRoisOfLevels) == levels &&
              (!ctx.HasOutput(kCountsOfLevels) || ctx.OutputCount(kCountsOfLevels) == levels),
          "it has {} outputs for {} levels; export the model again", ctx.OutputCount(kRoisOfLevels), levels);
}

template <typename T>
void RunCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Lod::Level rows = RowsOfImages(ctx, kRois, kRoisNum);
  const auto* rois = ctx.Input<Corners<T>>(kRois);
  std::vector<int> levels;  // Counted from the lowest.
  for (int64_t i = 0; i < rows.back(); ++i) {
    const double size = std::sqrt(rois[i].Area(params.counts_pixels));
    const double level = std::floor(std::log2(size / params.reference_size + 1e-6) + params.reference_level);
    levels.push_back(
        static_cast<int>(std::min(std::max(params.lowest_level, level), params.highest_level) - params.lowest_level));
  }
  auto* places = ctx.AllocateOutput<int32_t>(kRestoreIndex, {DataType::kInt32, {rows.back(), 1}});
  int32_t placed = 0;
  for (int level = 0; level < ctx.OutputCount(kRoisOfLevels); ++level) {
    Lod::Level offsets = {0};
    for (size_t image = 0; image + 1 < rows.size(); ++image) {
      offsets.push_back(offsets.back() +
                        std::count(levels.begin() + rows[image], levels.begin() + rows[image + 1], level));
    }
    WriteCounts(ctx, kCountsOfLevels, offsets, level);
    auto* out = ctx.AllocateOutput<Corners<T>>(
        kRoisOfLevels, {.dtype = DataTypeOf<T>(), .shape = {offsets.back(), 4}, .lod = Lod({offsets})}, level);
    for (int64_t i = 0; i < rows.back(); ++i) {
      if (levels[i] != level) continue;
      *out++ = rois[i];
      places[i] = placed++;
    }
  }
}

}  // namespace distribute
}  // namespace
}  // namespace proposals

void AddProposalOps(OpRegistry& registry) {
  using namespace proposals;
  OpDef propose = {.type = "generate_proposals_v2",
                   .doc = "The best boxes of a region proposal network, decoded, clipped and suppressed.",
                   .inputs = {{"Scores", kImage}, {"BboxDeltas", kImage}, "ImShape", "Anchors", "Variances"},
                   .outputs = {"RpnRois", "RpnRoiProbs", {"RpnRoisNum", kOptional}},
                   .parse = generate::Parse,
                   .infer_shape = generate::CheckShapes,
                   .layout = AlwaysChannelsLast,
                   .sizes_outputs = true,
                   .kernels = SCULL_FLOAT_KERNELS(generate::RunCpu)};
  registry.Add(propose);
  propose.type = "generate_proposals";
  propose.doc = "As generate_proposals_v2, with each image's scale, and images as LoD.";
  propose.inputs[generate::kImageSizes].name = "ImInfo";
  propose.resolve = [](OpDesc& op, Release release) {
    op.attrs.Set("scull.version_1", int64_t{1});
    op.attrs.Set("scull.may_find_nothing", int64_t{release == Release::k1_8});
  };
  registry.Add(std::move(propose));

  registry.Add({.type = "distribute_fpn_proposals",
                .doc = "Deals boxes out to the levels of a feature pyramid by their size.",
                .inputs = {"FpnRois", {"RoisNum", kOptional | kAnyType}},
                .outputs = {{"MultiFpnRois", kList}, "RestoreIndex", {"MultiLevelRoIsNum", kOptional | kList}},
                .parse = distribute::Parse,
                .infer_shape = distribute::CheckShapes,
                .sizes_outputs = true,
                .kernels = SCULL_FLOAT_KERNELS(distribute::RunCpu)});
}

}  // namespace scull::core
