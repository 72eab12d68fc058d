#pragma once

namespace scull::core::sgd {

enum { kParam, kGrad, kLearningRate };

}  // namespace scull::core::sgd
