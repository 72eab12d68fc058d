// The softmax of a line that a GPU's threads hold.
#pragma once

#include <cmath>

#include "operators/activation/softmax.h"
#include "operators/cuda/lines.h"

namespace scull::core {

class LineSoftmax {
 public:
  template <typename Line>
  SCULL_HOST_DEVICE explicit LineSoftmax(const Line& line) {
    largest_ = line.template Fold<Maximum<float>>([](int64_t /*row*/, float x) { return x; });
    const float sum = line.template Fold<Sum<float>>([this](int64_t /*row*/, float x) { return expf(Shifted(x)); });
    unit_ = 1 / sum;
    log_sum_ = logf(sum);
  }

  SCULL_HOST_DEVICE float Of(float x) const { return expf(Shifted(x)) * unit_; }
  SCULL_HOST_DEVICE float LogOf(float x) const { return Shifted(x) - log_sum_; }

 private:
  SCULL_HOST_DEVICE float Shifted(float x) const {
    return x - largest_ < kSoftmaxFloor ? float{kSoftmaxFloor} : x - largest_;
  }

  float largest_ = 0;
  float unit_ = 0;
  float log_sum_ = 0;
};

}  // namespace scull::core
