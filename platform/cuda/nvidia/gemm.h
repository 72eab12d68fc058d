#pragma once

#include "platform/cuda/cuda_api.h"

namespace scull::core {

// cuBLASLt on the current GPU.
class Blas {
 public:
  virtual ~Blas() = default;
  // The plan may not outlive this.
  virtual std::unique_ptr<GemmPlan> Plan(const GemmProblem& problem) = 0;
};

std::unique_ptr<Blas> OpenBlas();

}  // namespace scull::core
