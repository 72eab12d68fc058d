#pragma once

#include "platform/cuda/cuda_api.h"

namespace scull::core {

// cuDNN on the current GPU.
class Cudnn {
 public:
  virtual ~Cudnn() = default;
  // The plan may not outlive this.
  virtual std::unique_ptr<ConvPlan> Plan(const ConvProblem& problem) = 0;
};

// Throws if the library does not load, or scull was built without its header.
std::unique_ptr<Cudnn> OpenCudnn();

}  // namespace scull::core
