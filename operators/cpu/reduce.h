// Reductions. Partial sums are combined in a fixed order, so results repeat for a given number of threads.
#pragma once

#include "operators/broadcast.h"
#include "platform/threads/team.h"

namespace scull::core {

// out[o, i] = scale * the sum over s of in[o, s, i].
void SumMiddleAxis(Team& team, int64_t outer, int64_t summed, int64_t inner, float scale, const float* in, float* out);
void SumMiddleAxis(Team& team, int64_t outer, int64_t summed, int64_t inner, double scale, const double* in,
                   double* out);

// `out` may be `in` only if nothing is summed.
void ReduceSum(Team& team, const Reduction& reduction, float scale, const float* in, float* out);
void ReduceSum(Team& team, const Reduction& reduction, double scale, const double* in, double* out);

// largest[i] = the maximum of itself and of in[r, i] for every r. It lets a NaN through.
void RaiseToRows(int64_t rows, int64_t width, const float* in, float* largest);

// The maximum and minimum let a NaN through, and on bool are `any` and `all`. Integers wrap around.
enum class ReduceOp { kSum, kProduct, kMaximum, kMinimum };

// For float, double, int32_t, int64_t, uint8_t and bool.
template <typename T>
void Reduce(Team& team, ReduceOp op, const Reduction& reduction, const T* in, T* out);

}  // namespace scull::core
