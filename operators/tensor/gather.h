#pragma once

#include "operators/tensor/moves.h"

namespace scull::core::gather {

enum { kGradientIndices = kAfterForwardSlots };

// The plan is the axis, resolved.
struct GatherParams {
  int64_t axis;
  bool gradient_overwrites;
};

}  // namespace scull::core::gather
