#pragma once

#include <cstdint>

namespace scull::core::dropout {

enum { kX, kSeed, kEngine };
enum { kOut, kMask, kEngineOut };
enum { kOutGrad, kMaskInput };

struct Params {
  float probability;
  bool is_test;
  bool upscales;  // In training, as opposed to scaling down in inference.
  int64_t seed;
  bool old_engine;

  // What divides the elements that training keeps.
  float Divisor() const { return upscales ? 1 - probability : 1; }
};

}  // namespace scull::core::dropout
