// YOLOv3's loss for one of its grids. Each true box is the concern of the anchor that is nearest to it in shape, in the
// cell that holds its centre.
#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/logistic.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace yolo_loss {
namespace {

enum { kX, kBoxes, kLabels, kScores, kLossGrad };
// An anchor's channels.
enum { kCentreX, kCentreY, kWidth, kHeight, kObject, kFirstClass };

struct Params {
  std::vector<int64_t> anchors;  // Widths and heights in pixels, of all grids.
  std::vector<int64_t> own;      // Which of them this grid has.
  int64_t classes;
  int64_t cell_pixels;
  double ignored_overlap;
  double centre_scale;
  bool smooths_labels;
};

std::any Parse(const Attributes& attrs) {
  Params params{attrs.Ints("anchors"),
                attrs.Ints("anchor_mask"),
                attrs.Int("class_num", 0),
                attrs.Int("downsample_ratio", 32),
                attrs.Float("ignore_thresh", 0.7F),
                attrs.Float("scale_x_y", 1),
                attrs.Bool("use_label_smooth", true)};
  Require(params.classes > 0 && params.cell_pixels > 0, "class_num and downsample_ratio must be positive");
  for (const int64_t anchor : params.own) {
    Require(anchor >= 0 && anchor < std::ssize(params.anchors) / 2,
            "anchor_mask holds {}; it must name one of the {} anchors", anchor, params.anchors.size() / 2);
  }
  return params;
}

void CheckShapes(const ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 4);
  const int64_t anchors = std::ssize(params.own);
  Require(anchors > 0 && x[1] % anchors == 0 && x[1] / anchors - kFirstClass == params.classes,
          "X has {} channels; each of its {} anchors must have 5, and one for each of {} classes", x[1], anchors,
          params.classes);
  Require(x[2] == x[3], "X's grid is {} by {}; it must be square", x[2], x[3]);
  const int64_t boxes = ctx.InputOfRank(kBoxes, 3)[1];
  ctx.RequireShape(kBoxes, {x[0], boxes, 4});
  IntegerInput::Check(ctx, kLabels, "GTLabel");
  for (const int slot : {kLabels, kScores}) ctx.RequireElements(slot, x[0] * boxes);
}

void InferShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  ctx.SetOutput(0, {ctx.InputShape(kX)[0]});
}

// Paddle's gradient reads what its loss noted of each box. Ours matches the boxes again.
void ResolveGradient(OpDesc& op, Release /*release*/) {
  op.inputs.erase("ObjectnessMask");
  op.inputs.erase("GTMatchMask");
}

void InferGradShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  ctx.RequireElements(kLossGrad, ctx.InputShape(kX)[0]);
  SetOutputLike(ctx, 0, kX);
}

// In fractions of the image.
struct Box {
  double x, y, width, height;

  double Overlap(const Box& other) const { return corners().Overlap(other.corners(), 0); }
  Corners<double> corners() const { return {x - width / 2, y - height / 2, x + width / 2, y + height / 2}; }
};

// A part of the loss, which depends on one element of X.
struct Term {
  int64_t element;
  double loss;
  double slope;
};
using Visit = FunctionRef<void(const Term&)>;

template <typename T>
class Image {
 public:
  Image(const KernelContext& ctx, int64_t image)
      : ctx_(ctx),
        params_(ctx.params<Params>()),
        side_(ctx.InputShape(kX)[2]),
        first_(image * ctx.InputShape(kX).Product(1, 4)),
        scores_(params_.own.size() * side_ * side_) {
    const int64_t most = ctx.InputShape(kBoxes)[1];
    for (int64_t row = image * most; row < (image + 1) * most; ++row) {
      const T* box = ctx.Input<T>(kBoxes) + 4 * row;
      if (box[kWidth] >= 1e-6 && box[kHeight] >= 1e-6) truths_.emplace_back(row, Box{box[0], box[1], box[2], box[3]});
    }
  }

  void ForEachTerm(Visit visit) {
    for (const auto& [row, truth] : truths_) VisitTruth(row, truth, visit);
    for (int64_t guess = 0; guess < std::ssize(scores_); ++guess) {
      const double score = scores_[guess].value_or(0);
      if (scores_[guess] || !IsNearTruth(guess))
        visit(score > 1e-5 ? CrossEntropy(guess, kObject, 1, score) : CrossEntropy(guess, kObject, 0, 1));
    }
  }

 private:
  // A guess is one of this grid's anchors in one cell.
  int64_t Element(int64_t guess, int64_t channel) const {
    const int64_t cells = side_ * side_;
    return first_ + (guess / cells * (kFirstClass + params_.classes) + channel) * cells + guess % cells;
  }

  double At(int64_t guess, int64_t channel) const { return ctx_.Input<T>(kX)[Element(guess, channel)]; }

  Term CrossEntropy(int64_t guess, int64_t channel, double target, double weight) const {
    const double logit = At(guess, channel);
    return {Element(guess, channel), weight * (Softplus(logit) - logit * target), weight * (Sigmoid(logit) - target)};
  }

  Term Distance(int64_t guess, int64_t channel, double target, double weight) const {
    const double excess = At(guess, channel) - target;
    return {Element(guess, channel), weight * std::abs(excess), excess > 0 ? weight : -weight};
  }

  Box Anchor(int64_t index) const {
    const double pixels = static_cast<double>(params_.cell_pixels) * static_cast<double>(side_);
    return {0, 0, static_cast<double>(params_.anchors[2 * index]) / pixels,
            static_cast<double>(params_.anchors[2 * index + 1]) / pixels};
  }

  bool IsNearTruth(int64_t guess) const {
    const auto centre = [&](int64_t cell, int channel) {
      const double within = (Sigmoid(At(guess, channel)) - 0.5) * params_.centre_scale + 0.5;
      return (static_cast<double>(cell) + within) / static_cast<double>(side_);
    };
    const Box anchor = Anchor(params_.own[guess / (side_ * side_)]);
    const Box box{centre(guess % side_, kCentreX), centre(guess / side_ % side_, kCentreY),
                  anchor.width * std::exp(At(guess, kWidth)), anchor.height * std::exp(At(guess, kHeight))};
    return std::ranges::any_of(truths_,
                               [&](const auto& truth) { return box.Overlap(truth.second) > params_.ignored_overlap; });
  }

  void VisitTruth(int64_t row, const Box& truth, Visit visit) {
    const Box shape{0, 0, truth.width, truth.height};
    int64_t nearest = 0;
    for (int64_t index = 1; index < std::ssize(params_.anchors) / 2; ++index) {
      if (shape.Overlap(Anchor(index)) > shape.Overlap(Anchor(nearest))) nearest = index;
    }
    const int64_t own = std::ranges::find(params_.own, nearest) - params_.own.begin();
    if (own == std::ssize(params_.own)) return;

    // In the tensors' own type, since rounding decides the cell of a centre that lies on a border.
    const T x = static_cast<T>(truth.x) * static_cast<T>(side_);
    const T y = static_cast<T>(truth.y) * static_cast<T>(side_);
    Require(x >= 0 && y >= 0 && std::max(x, y) < static_cast<T>(side_),
            "a box has its centre at ({}, {}); give it in fractions of the image, from 0 up to 1", truth.x, truth.y);
    const int64_t guess = (own * side_ + static_cast<int64_t>(y)) * side_ + static_cast<int64_t>(x);
    const Box anchor = Anchor(nearest);
    const double score = scores_[guess].emplace(ctx_.HasInput(kScores) ? ctx_.Input<T>(kScores)[row] : 1);
    const double weight = score * (2 - truth.width * truth.height);  // Small boxes count for more.
    visit(CrossEntropy(guess, kCentreX, x - std::floor(x), weight));
    visit(CrossEntropy(guess, kCentreY, y - std::floor(y), weight));
    visit(Distance(guess, kWidth, std::log(truth.width / anchor.width), weight));
    visit(Distance(guess, kHeight, std::log(truth.height / anchor.height), weight));

    const double doubt = params_.smooths_labels ? 1 / std::max(static_cast<double>(params_.classes), 40.0) : 0;
    const int64_t right = IntegerInput(ctx_, kLabels)[row];
    for (int64_t label = 0; label < params_.classes; ++label)
      visit(CrossEntropy(guess, kFirstClass + label, label == right ? 1 - doubt : doubt, score));
  }

  const KernelContext& ctx_;
  const Params& params_;
  int64_t side_;
  int64_t first_;
  std::vector<std::pair<int64_t, Box>> truths_;  // With their rows. Boxes of no size are padding.
  std::vector<std::optional<double>> scores_;    // For each guess, that of the true box which is its concern.
};

template <typename T>
void LossCpu(const KernelContext& ctx) {
  for (int64_t image = 0; image < ctx.InputShape(kX)[0]; ++image) {
    double loss = 0;
    Image<T>(ctx, image).ForEachTerm([&](const Term& term) { loss += term.loss; });
    ctx.Output<T>(0)[image] = static_cast<T>(loss);
  }
}

template <typename T>
void GradientCpu(const KernelContext& ctx) {
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), T{0});
  for (int64_t image = 0; image < ctx.InputShape(kX)[0]; ++image) {
    const double factor = ctx.Input<T>(kLossGrad)[image];
    Image<T>(ctx, image).ForEachTerm([&](const Term& term) {
      out[term.element] += static_cast<T>(factor * term.slope);
    });
  }
}

}  // namespace
}  // namespace yolo_loss

void AddYoloLossOp(OpRegistry& registry) {
  using namespace yolo_loss;
  registry.Add({.type = "yolov3_loss",
                .doc = "Each image's loss of position, size, objectness and class, on one grid of YOLOv3.",
                .inputs = {"X", "GTBox", {"GTLabel", kAnyType}, {"GTScore", kOptional}},
                .outputs = {"Loss"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = OneFlopAnElement<>,
                .gradient = "yolov3_loss_grad",
                .kernels = SCULL_FLOAT_KERNELS(LossCpu)});
  registry.Add({.type = "yolov3_loss_grad",
                .doc = "The gradient of yolov3_loss.",
                .inputs = {"X",
                           "GTBox",
                           {"GTLabel", kAnyType},
                           {"GTScore", kOptional},
                           "Loss@GRAD",
                           {"ObjectnessMask", kOptional},
                           {"GTMatchMask", kOptional}},
                .outputs = {"X@GRAD"},
                .resolve = ResolveGradient,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .kernels = SCULL_FLOAT_KERNELS(GradientCpu)});
}

}  // namespace scull::core
