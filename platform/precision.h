// How far the operands of products and convolutions may be rounded, where that is faster. Sums are always float32.
#pragma once

namespace scull::core {

enum class Precision {
  kFloat32,
  kTf32,      // To 11 significant bits.
  kBfloat16,  // To 8.
};

}  // namespace scull::core
