// Sums. Partial sums are combined in a fixed order, so results repeat for a given number of threads.
#pragma once

#include "operators/broadcast.h"
#include "platform/team.h"

namespace scull::core {

// out[o, i] = scale * the sum over s of in[o, s, i].
void SumMiddleAxis(Team& team, int64_t outer, int64_t summed, int64_t inner, float scale, const float* in, float* out);

// `out` may be `in` only if nothing is summed.
void ReduceSum(Team& team, const Reduction& reduction, float scale, const float* in, float* out);

}  // namespace scull::core
