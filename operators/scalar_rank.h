// Where Paddle 2.6 gives a result of shape [], Paddle 1.8 gives [1].
#pragma once

#include "framework/program/program.h"

namespace scull::core {

inline void ResolveScalarRank(OpDesc& op, Release release) {
  op.attrs.Set("scull.scalar_rank", int64_t{release == Release::k1_8 ? 1 : 0});
}

inline Shape ScalarShape(const Attributes& attrs) {
  return attrs.Bool("scull.scalar_rank", false) ? Shape{1} : Shape{};
}

}  // namespace scull::core
