// Connectionist temporal classification: the loss of a labelling, summed over all the ways to align it with the frames.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/logistic.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace ctc {
namespace {

enum { kLogits, kLabels, kFrameCounts, kLabelCounts };
enum { kSlopes, kLoss };

struct Params {
  int64_t blank;
  bool divides_by_frames;  // The gradient alone.
};

std::any Parse(const Attributes& attrs) { return Params{attrs.Int("blank", 0), attrs.Bool("norm_by_times", false)}; }

void InferShape(ShapeContext& ctx) {
  Require(ctx.HasInput(kFrameCounts) && ctx.HasInput(kLabelCounts),
          "it takes sequences by their LoD, which is not supported; pad them, and give input_length and label_length");
  const Shape& logits = ctx.InputOfRank(kLogits, 3);  // Frames, items and classes.
  ctx.RequireShape(kLabels, {logits[1], ctx.InputOfRank(kLabels, 2)[1]});
  for (const int slot : {kLabels, kFrameCounts, kLabelCounts}) IntegerInput::Check(ctx, slot, "a label or a length");
  for (const int slot : {kFrameCounts, kLabelCounts}) ctx.RequireElements(slot, logits[1]);
  const int64_t blank = ctx.params<Params>().blank;
  Require(blank >= 0 && blank < logits[2], "the blank is {}; it must be one of the {} classes", blank, logits[2]);
  ctx.SetOutput(kSlopes, logits);
  ctx.SetOutput(kLoss, {logits[1], 1});
}

// One item. Its states are its labels, with a blank around each.
template <typename T>
class Alignment {
 public:
  Alignment(const KernelContext& ctx, int64_t item)
      : classes_(ctx.InputShape(kLogits)[2]),
        stride_(RowWidth(ctx.InputShape(kLogits))),
        frames_(IntegerInput(ctx, kFrameCounts)[item]),
        logits_(ctx.Input<T>(kLogits) + item * classes_),
        states_{ctx.params<Params>().blank} {
    const int64_t room = ctx.InputShape(kLabels)[1];
    const int64_t count = IntegerInput(ctx, kLabelCounts)[item];
    Require(frames_ >= 1 && frames_ <= ctx.InputShape(kLogits)[0] && count >= 0 && count <= room,
            "item {} has {} frames and {} labels; they must lie within Logits and Label", item, frames_, count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t label = IntegerInput(ctx, kLabels)[item * room + i];
      Require(label >= 0 && label < classes_, "Label holds {}; it must be one of the {} classes", label, classes_);
      states_.insert(states_.end(), {label, ctx.params<Params>().blank});
    }
    for (int64_t frame = 0; frame < frames_; ++frame) {
      const T* row = logits_ + frame * stride_;
      const T largest = *std::max_element(row, row + classes_);
      double sum = 0;
      for (int64_t c = 0; c < classes_; ++c) sum += std::exp(row[c] - largest);
      log_totals_.push_back(largest + std::log(sum));
    }
  }

  // A labelling that is too long for its frames has no loss and no gradient, as in Paddle. `slopes` is zeroed, or null.
  double Loss(T* slopes) const {
    const std::vector<double> forward = Sweep(false);
    const int64_t count = std::ssize(states_);
    const double log_likelihood = LogSum(forward.back(), count > 1 ? forward[forward.size() - 2] : -HUGE_VAL);
    if (log_likelihood == -HUGE_VAL) return 0;
    const std::vector<double> backward = slopes != nullptr ? Sweep(true) : std::vector<double>();
    for (int64_t frame = 0; frame < frames_ && slopes != nullptr; ++frame) {
      T* row = slopes + frame * stride_;
      for (int64_t c = 0; c < classes_; ++c) row[c] = std::exp(static_cast<T>(LogChance(frame, c)));
      for (int64_t state = 0, at = frame * count; state < count; ++state, ++at)
        row[states_[state]] -= static_cast<T>(std::exp(forward[at] + backward[backward.size() - 1 - at] -
                                                       LogChance(frame, states_[state]) - log_likelihood));
    }
    return -log_likelihood;
  }

 private:
  double LogChance(int64_t frame, int64_t c) const { return logits_[frame * stride_ + c] - log_totals_[frame]; }

  // The log chance of all the paths to each state at each frame. Backwards, both count from their ends.
  std::vector<double> Sweep(bool is_backwards) const {
    const int64_t count = std::ssize(states_);
    const auto class_of = [&](int64_t state) { return states_[is_backwards ? count - 1 - state : state]; };
    std::vector<double> chances(frames_ * count);
    for (int64_t frame = 0, at = 0; frame < frames_; ++frame) {
      for (int64_t state = 0; state < count; ++state, ++at) {
        double before = frame > 0 ? chances[at - count] : state < 2 ? 0 : -HUGE_VAL;
        if (frame > 0 && state >= 1) before = LogSum(before, chances[at - count - 1]);
        if (frame > 0 && state >= 2 && class_of(state) != class_of(state - 2))
          before = LogSum(before, chances[at - count - 2]);
        chances[at] = before + LogChance(is_backwards ? frames_ - 1 - frame : frame, class_of(state));
      }
    }
    return chances;
  }

  const int64_t classes_;
  const int64_t stride_;
  const int64_t frames_;
  const T* const logits_;
  std::vector<int64_t> states_;
  std::vector<double> log_totals_;
};

template <typename T>
void CtcCpu(const KernelContext& ctx) {
  const Shape& logits = ctx.InputShape(kLogits);
  if (ctx.HasOutput(kSlopes)) std::fill_n(ctx.Output<T>(kSlopes), logits.numel(), 0);
  ctx.team().ParallelFor(logits[1], 8 * static_cast<double>(logits[0] * logits[2]), [&](int64_t item, int64_t end) {
    for (; item < end; ++item)
      ctx.Output<T>(kLoss)[item] =
          static_cast<T>(Alignment<T>(ctx, item).Loss(Advance(ctx.Output<T>(kSlopes), item * logits[2])));
  });
}

enum { kSavedSlopes, kLossGradient, kSavedFrameCounts };

void InferGradShape(ShapeContext& ctx) {
  const int64_t items = ctx.InputOfRank(kSavedSlopes, 3)[1];
  for (const int slot : {kLossGradient, kSavedFrameCounts}) ctx.RequireElements(slot, items);
  IntegerInput::Check(ctx, kSavedFrameCounts, "LogitsLength");
  InferSameShape(ctx);
}

template <typename T>
void GradientCpu(const KernelContext& ctx) {
  const Shape& shape = ctx.InputShape(kSavedSlopes);
  for (int64_t start = 0; start < shape.numel(); start += shape[2]) {
    const int64_t item = start / shape[2] % shape[1];
    const T factor =
        ctx.Input<T>(kLossGradient)[item] /
        static_cast<T>(ctx.params<Params>().divides_by_frames ? IntegerInput(ctx, kSavedFrameCounts)[item] : 1);
    for (int64_t i = start; i < start + shape[2]; ++i) ctx.Output<T>(0)[i] = ctx.Input<T>(kSavedSlopes)[i] * factor;
  }
}

}  // namespace
}  // namespace ctc

void AddCtcOps(OpRegistry& registry) {
  using namespace ctc;
  registry.Add({.type = "warpctc",
                .doc = "The CTC loss of padded logits and labels.",
                .inputs = {"Logits",
                           {"Label", kAnyType},
                           {"LogitsLength", kOptional | kAnyType},
                           {"LabelLength", kOptional | kAnyType}},
                .outputs = {{"WarpCTCGrad", kOptional}, "Loss"},
                .parse = Parse,
                .infer_shape = InferShape,
                .gradient = "warpctc_grad",
                .kernels = SCULL_FLOAT_KERNELS(CtcCpu)});
  registry.Add({.type = "warpctc_grad",
                .doc = "The gradient of warpctc.",
                .inputs = {"WarpCTCGrad", "Loss@GRAD", {"LogitsLength", kAnyType}, {"Logits", kOptional | kShapeOnly}},
                .outputs = {"Logits@GRAD"},
                .parse = Parse,
                .infer_shape = InferGradShape,
                .kernels = SCULL_FLOAT_KERNELS(GradientCpu)});
}

}  // namespace scull::core
