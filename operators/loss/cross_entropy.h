// What the cross-entropy ops share, on the CPU and the GPU.
#pragma once

#include <cmath>

#include "framework/op/op_context.h"
#include "operators/activation/softmax.h"
#include "platform/host_device.h"

namespace scull::core::cross_entropy {

enum { kScores, kLabel, kLossGrad };  // The scores are the logits going forward, and their softmax going back.
enum { kSoftmax, kLoss };
// Of the ops whose scores are probabilities.
enum { kY, kMatch, kXShape };
enum { kSavedMatch = kScores, kSavedXShape = kLossGrad + 1 };

struct Params {
  int64_t axis;
  int64_t ignore_index;
  bool soft_label;
  bool ignored_rows_have_gradient = false;  // As in Paddle 1.8.
  bool scores_are_probabilities = false;
};

// A sample is a position in [outer, inner].
template <typename T = float>
struct Labels {
  explicit Labels(const KernelContext& ctx)
      : shape(ctx.plan<SoftmaxShape>()),
        params(ctx.params<Params>()),
        data(ctx.Input<void>(kLabel)),
        dtype(ctx.InputType(kLabel).dtype) {}

  SCULL_HOST_DEVICE int64_t Position(int64_t sample, int64_t label) const {
    return (sample / shape.inner * shape.classes + label) * shape.inner + sample % shape.inner;
  }
  SCULL_HOST_DEVICE int64_t Hard(int64_t sample) const {
    if (dtype == DataType::kInt64) return static_cast<const int64_t*>(data)[sample];
    return dtype == DataType::kInt32 ? static_cast<const int32_t*>(data)[sample]
                                     : static_cast<const uint8_t*>(data)[sample];
  }
  SCULL_HOST_DEVICE T Soft(int64_t position) const { return static_cast<const T*>(data)[position]; }
  SCULL_HOST_DEVICE bool IsClass(int64_t label) const { return label >= 0 && label < shape.classes; }
  SCULL_HOST_DEVICE bool IsValid(int64_t sample) const {
    return params.soft_label || IsClass(Hard(sample)) || Hard(sample) == params.ignore_index;
  }
  SCULL_HOST_DEVICE bool HasGradient(int64_t sample) const {
    return params.soft_label || params.ignored_rows_have_gradient || Hard(sample) != params.ignore_index;
  }

  // For a valid sample, given its largest logit and the logarithm of its softmax's divisor.
  T Loss(int64_t sample, const T* logits, T largest, T log_sum) const {
    const auto surprise = [&](int64_t position) {
      const T shifted = logits[position] - largest;
      return log_sum - (shifted < kSoftmaxFloor ? T{kSoftmaxFloor} : shifted);
    };
    return Weigh(sample, surprise);
  }

  // The labels' mean of surprise(position), for a valid sample.
  template <typename Surprise>
  SCULL_HOST_DEVICE T Weigh(int64_t sample, const Surprise& surprise) const {
    if (!params.soft_label) return Hard(sample) == params.ignore_index ? 0 : surprise(Position(sample, Hard(sample)));
    T loss = 0;
    for (int64_t c = 0, at = Position(sample, 0); c < shape.classes; ++c, at += shape.inner)
      loss += Soft(at) * surprise(at);
    return loss;
  }

  SoftmaxShape shape;
  Params params;
  const void* data;
  DataType dtype;
};

// Checks the labels' type, and plans for classes along `axis`.
void PlanClasses(ShapeContext& ctx, const Shape& scores, int axis);

// Calls `visit` on each sample, on all threads, once its label has been checked.
void ForEachSample(const KernelContext& ctx, double sample_ns, FunctionRef<void(int64_t)> visit);

// For scores that are probabilities, of float or double. The gradient may be in their memory.
template <typename T>
void ProbabilityLoss(const KernelContext& ctx, T* loss);
template <typename T>
void ProbabilityGradient(const KernelContext& ctx);

}  // namespace scull::core::cross_entropy
