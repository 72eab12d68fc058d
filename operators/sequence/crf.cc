// A linear-chain conditional random field. Transition holds the scores for starting with each tag, then those for
// ending with it, and then a matrix from tag to tag.
#include <cmath>
#include <numeric>

#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace crf {
namespace {

// The first two are also the gradient's outputs.
enum { kEmission, kTransition, kLabel, kLengths, kSavedAlpha, kSavedEmissionExps, kSavedTransitionExps, kLossGrad };
enum { kLoss, kAlpha, kEmissionExps, kTransitionExps };

enum { kStart, kEnd, kFromFirstTag };  // Rows of Transition.

// The sequences come by LoD or, if there are lengths, as a padded batch.
int64_t CheckInputs(const ShapeContext& ctx) {
  const Shape& emission = ctx.InputOfRank(kEmission, ctx.HasInput(kLengths) ? 3 : 2);
  const int64_t tags = emission.back();
  Require(tags > 0, "there are no tags; the last size of Emission must be 1 at least");
  ctx.RequireShape(kTransition, {tags + kFromFirstTag, tags});
  IntegerInput::Check(ctx, kLabel, "Label");
  IntegerInput::Check(ctx, kLengths, "Length");
  ctx.RequireElements(kLabel, emission.numel() / tags);
  ctx.RequireElements(kLengths, emission[0]);
  return ctx.HasInput(kLengths) ? emission[0] : SequenceCount(ctx.Sequences(kEmission));
}

// Passes over the empty ones.
void ForEachSequence(const KernelContext& ctx,
                     FunctionRef<void(int64_t sequence, int64_t first, int64_t length)> body) {
  const TensorType& emission = ctx.InputType(kEmission);
  if (!ctx.HasInput(kLengths)) {
    const Lod::Level& offsets = emission.lod.innermost();
    for (int64_t i = 0; i < SequenceCount(offsets); ++i) {
      if (offsets[i + 1] > offsets[i]) body(i, offsets[i], offsets[i + 1] - offsets[i]);
    }
    return;
  }
  const IntegerInput lengths(ctx, kLengths);
  const int64_t steps = emission.shape[1];
  for (int64_t i = 0; i < emission.shape[0]; ++i) {
    Require(lengths[i] >= 0 && lengths[i] <= steps, "length {} is {}; it must be from 0 to {}", i, lengths[i], steps);
    if (lengths[i] > 0) body(i, i * steps, lengths[i]);
  }
}

int64_t TagAt(const KernelContext& ctx, int64_t row) {
  const int64_t tag = IntegerInput(ctx, kLabel)[row];
  const int64_t tags = ctx.InputShape(kEmission).back();
  Require(tag >= 0 && tag < tags, "label {} is {} but there are {} tags; it must be from 0 to {}", row, tag, tags,
          tags - 1);
  return tag;
}

int64_t Flops(const OpContext& ctx) {
  const Shape& emission = ctx.InputShape(kEmission);
  return FlopsOf(2.0 * static_cast<double>(emission.numel()) * static_cast<double>(emission.back()));
}

// Scales to a sum of 1, and returns what the sum was.
template <typename T>
T Normalize(T* values, int64_t count) {
  const T sum = std::accumulate(values, values + count, T{0});
  for (int64_t i = 0; i < count; ++i) values[i] /= sum;
  return sum;
}

void InferLossShape(ShapeContext& ctx) {
  ctx.SetOutputType(kLoss, {ctx.InputType(kEmission).dtype, {CheckInputs(ctx), 1}});
  for (const int slot : {kAlpha, kEmissionExps})
    ctx.SetOutputType(slot, {ctx.InputType(kEmission).dtype, ctx.InputShape(kEmission)});
  SetOutputLike(ctx, kTransitionExps, kTransition);
}

// The forward algorithm. Each row of alpha is the chance of each tag, given the emissions so far.
template <typename T>
void LossCpu(const KernelContext& ctx) {
  const int64_t tags = ctx.InputShape(kEmission).back();
  const T* transition = ctx.Input<T>(kTransition);
  T* weights = ctx.Output<T>(kTransitionExps);
  for (int64_t i = 0; i < (tags + kFromFirstTag) * tags; ++i) weights[i] = std::exp(transition[i]);
  for (const int slot : {kLoss, kAlpha, kEmissionExps})
    std::fill_n(ctx.Output<T>(slot), ctx.OutputShape(slot).numel(), T{0});
  ForEachSequence(ctx, [&](int64_t sequence, int64_t first, int64_t length) {
    double loss = 0;
    int64_t previous = kStart;
    T* alpha = nullptr;
    for (int64_t row = first; row < first + length; ++row) {
      const T* scores = ctx.Input<T>(kEmission) + row * tags;
      T* exps = ctx.Output<T>(kEmissionExps) + row * tags;
      alpha = ctx.Output<T>(kAlpha) + row * tags;
      if (row == first) std::copy_n(weights + kStart * tags, tags, alpha);
      for (int64_t from = 0; row > first && from < tags; ++from) {
        const T chance = alpha[from - tags];
        for (int64_t to = 0; to < tags; ++to) alpha[to] += chance * weights[(kFromFirstTag + from) * tags + to];
      }
      const T largest = *std::max_element(scores, scores + tags);
      for (int64_t i = 0; i < tags; ++i) alpha[i] *= exps[i] = std::exp(scores[i] - largest);
      const int64_t tag = TagAt(ctx, row);
      loss += largest + std::log(Normalize(alpha, tags)) - scores[tag] - transition[previous * tags + tag];
      previous = kFromFirstTag + tag;
    }
    loss += std::log(std::inner_product(alpha, alpha + tags, weights + kEnd * tags, T{0}));
    ctx.Output<T>(kLoss)[sequence] = static_cast<T>(loss - transition[kEnd * tags + previous - kFromFirstTag]);
  });
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kLossGrad, CheckInputs(ctx));
  for (const int slot : {kSavedAlpha, kSavedEmissionExps}) ctx.RequireShape(slot, ctx.InputShape(kEmission));
  ctx.RequireShape(kSavedTransitionExps, ctx.InputShape(kTransition));
  for (const int slot : {kEmission, kTransition}) SetOutputLike(ctx, slot, slot);
}

// Each gradient is a chance under the model, less 1 on the labelled path. Beta is alpha's counterpart from the end.
template <typename T>
void GradientCpu(const KernelContext& ctx) {
  const int64_t tags = ctx.InputShape(kEmission).back();
  const T* weights = ctx.Input<T>(kSavedTransitionExps);
  for (const int slot : {kEmission, kTransition}) {
    if (ctx.HasOutput(slot)) std::fill_n(ctx.Output<T>(slot), ctx.OutputShape(slot).numel(), T{0});
  }
  T* transition_grad = ctx.Output<T>(kTransition);
  const Scratch<T> beta_memory(tags), ahead_memory(tags), gradient_memory(tags);
  T* beta = beta_memory.data();
  T* ahead = ahead_memory.data();
  T* gradient = gradient_memory.data();
  ForEachSequence(ctx, [&](int64_t sequence, int64_t first, int64_t length) {
    const T scale = ctx.Input<T>(kLossGrad)[sequence];
    const int64_t last = first + length - 1;
    std::copy_n(weights + kEnd * tags, tags, beta);
    for (int64_t row = last; row >= first; --row) {
      const T* alpha = ctx.Input<T>(kSavedAlpha) + row * tags;
      const T total = std::inner_product(alpha, alpha + tags, beta, T{0});
      const int64_t tag = TagAt(ctx, row);
      for (int64_t i = 0; i < tags; ++i) gradient[i] = scale * (alpha[i] * beta[i] / total - (i == tag ? 1 : 0));
      if (ctx.HasOutput(kEmission)) std::copy_n(gradient, tags, ctx.Output<T>(kEmission) + row * tags);
      if (transition_grad != nullptr) {
        if (row == first) AddRow(gradient, tags, transition_grad + kStart * tags);
        if (row == last) AddRow(gradient, tags, transition_grad + kEnd * tags);
        for (int64_t from = 0; row < last && from < tags; ++from) {
          const int64_t start = (kFromFirstTag + from) * tags;
          const T share = scale * alpha[from] / total;
          for (int64_t to = 0; to < tags; ++to) transition_grad[start + to] += share * weights[start + to] * ahead[to];
        }
        if (row < last) transition_grad[(kFromFirstTag + tag) * tags + TagAt(ctx, row + 1)] -= scale;
      }
      for (int64_t i = 0; i < tags; ++i) ahead[i] = beta[i] * ctx.Input<T>(kSavedEmissionExps)[row * tags + i];
      Normalize(ahead, tags);
      for (int64_t from = 0; from < tags; ++from) {
        beta[from] = std::inner_product(ahead, ahead + tags, weights + (kFromFirstTag + from) * tags, T{0});
      }
    }
  });
}

void InferPathShape(ShapeContext& ctx) {
  CheckInputs(ctx);
  const Shape& emission = ctx.InputShape(kEmission);
  ctx.SetOutput(0, {emission[0], ctx.HasInput(kLengths) ? emission[1] : 1}, DataType::kInt64);
}

// Viterbi's algorithm. Of equal scores the first wins.
template <typename T>
void DecodeCpu(const KernelContext& ctx) {
  const int64_t tags = ctx.InputShape(kEmission).back();
  const T* transition = ctx.Input<T>(kTransition);
  const IntegerInput labels(ctx, kLabel);
  auto* path = ctx.Output<int64_t>(0);
  std::fill_n(path, ctx.OutputShape(0).numel(), 0);
  ForEachSequence(ctx, [&](int64_t /*sequence*/, int64_t first, int64_t length) {
    const Scratch<T> scores(length * tags);
    const Scratch<int64_t> came_from(length * tags);
    std::copy_n(transition + kStart * tags, tags, scores.data());
    T* best = nullptr;
    for (int64_t step = 0; step < length; ++step) {
      best = scores.data() + step * tags;
      for (int64_t from = 0; step > 0 && from < tags; ++from) {
        for (int64_t to = 0; to < tags; ++to) {
          const T score = best[from - tags] + transition[(kFromFirstTag + from) * tags + to];
          if (from > 0 && !(score > best[to])) continue;
          best[to] = score;
          came_from.data()[step * tags + to] = from;
        }
      }
      AddRow(ctx.Input<T>(kEmission) + (first + step) * tags, tags, best);
    }
    AddRow(transition + kEnd * tags, tags, best);
    for (int64_t step = length - 1, tag = std::max_element(best, best + tags) - best; step >= 0; --step) {
      path[first + step] = ctx.HasInput(kLabel) ? int64_t{labels[first + step] == tag} : tag;
      if (step > 0) tag = came_from.data()[step * tags + tag];
    }
  });
}

}  // namespace
}  // namespace crf

void AddCrfOps(OpRegistry& registry) {
  using namespace crf;
  const SlotDef lengths("Length", kOptional | kAnyType);
  registry.Add({.type = "linear_chain_crf",
                .doc = "The negative log-likelihood of each sequence's tags under a conditional random field.",
                .inputs = {"Emission", "Transition", {"Label", kAnyType}, lengths},
                .outputs = {"LogLikelihood", "Alpha", "EmissionExps", "TransitionExps"},
                .infer_shape = InferLossShape,
                .flops = Flops,
                .gradient = "linear_chain_crf_grad",
                .kernels = SCULL_FLOAT_KERNELS(LossCpu)});
  registry.Add({.type = "linear_chain_crf_grad",
                .doc = "The gradients of linear_chain_crf.",
                .inputs = {{"Emission", kShapeOnly},
                           {"Transition", kShapeOnly},
                           {"Label", kAnyType},
                           lengths,
                           "Alpha",
                           "EmissionExps",
                           "TransitionExps",
                           "LogLikelihood@GRAD"},
                .outputs = {{"Emission@GRAD", kOptional}, {"Transition@GRAD", kOptional}},
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return 2 * Flops(ctx); },
                .kernels = SCULL_FLOAT_KERNELS(GradientCpu)});
  registry.Add({.type = "crf_decoding",
                .doc = "The likeliest tags of each sequence or, given labels, 1 where those agree with them.",
                .inputs = {"Emission", "Transition", {"Label", kOptional | kAnyType}, lengths},
                .outputs = {"ViterbiPath"},
                .infer_shape = InferPathShape,
                .flops = Flops,
                .kernels = SCULL_FLOAT_KERNELS(DecodeCpu)});
}

}  // namespace scull::core
