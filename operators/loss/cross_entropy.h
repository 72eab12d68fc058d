// The parts of softmax_with_cross_entropy that the CPU and the GPU share.
#pragma once

#include <cmath>

#include "framework/op_context.h"
#include "operators/activation/softmax.h"
#include "platform/host_device.h"

namespace scull::core::cross_entropy {

enum { kScores, kLabel, kLossGrad };  // The scores are the logits going forward, and their softmax going back.
enum { kSoftmax, kLoss };

struct Params {
  int64_t axis;
  int64_t ignore_index;
  bool soft_label;
  bool ignored_rows_have_gradient;  // As in Paddle 1.8.
};

// A sample is a position in [outer, inner].
struct Labels {
  explicit Labels(const KernelContext& ctx)
      : shape(ctx.plan<SoftmaxShape>()),
        params(ctx.params<Params>()),
        data(ctx.Input<void>(kLabel)),
        are_int32(ctx.InputType(kLabel).dtype == DataType::kInt32) {}

  SCULL_HOST_DEVICE int64_t Position(int64_t sample, int64_t label) const {
    return (sample / shape.inner * shape.classes + label) * shape.inner + sample % shape.inner;
  }
  SCULL_HOST_DEVICE int64_t Hard(int64_t sample) const {
    return are_int32 ? static_cast<const int32_t*>(data)[sample] : static_cast<const int64_t*>(data)[sample];
  }
  SCULL_HOST_DEVICE float Soft(int64_t position) const { return static_cast<const float*>(data)[position]; }
  SCULL_HOST_DEVICE bool IsClass(int64_t label) const { return label >= 0 && label < shape.classes; }
  SCULL_HOST_DEVICE bool IsValid(int64_t sample) const {
    return params.soft_label || IsClass(Hard(sample)) || Hard(sample) == params.ignore_index;
  }
  SCULL_HOST_DEVICE bool HasGradient(int64_t sample) const {
    return params.soft_label || params.ignored_rows_have_gradient || Hard(sample) != params.ignore_index;
  }

  // For a valid sample, given its largest logit and the logarithm of its softmax's divisor.
  SCULL_HOST_DEVICE float Loss(int64_t sample, const float* logits, float largest, float log_sum) const {
    const auto surprise = [&](int64_t position) {
      const float shifted = logits[position] - largest;
      return log_sum - (shifted < kSoftmaxFloor ? float{kSoftmaxFloor} : shifted);
    };
    if (!params.soft_label) return Hard(sample) == params.ignore_index ? 0 : surprise(Position(sample, Hard(sample)));
    float loss = 0;
    for (int64_t c = 0, at = Position(sample, 0); c < shape.classes; ++c, at += shape.inner)
      loss += Soft(at) * surprise(at);
    return loss;
  }

  SoftmaxShape shape;
  Params params;
  const void* data;
  bool are_int32;
};

}  // namespace scull::core::cross_entropy
