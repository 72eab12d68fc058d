#pragma once

namespace scull::core::scaling {

enum { kX, kScaleTensor, kBiasTensor };

struct Params {
  double scale;
  double bias;
  bool bias_after_scale;
};

}  // namespace scull::core::scaling
