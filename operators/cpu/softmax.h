#pragma once

#include "operators/activation/softmax.h"
#include "platform/threads/team.h"

namespace scull::core {

// `out` may be `in`. If `log_sums` is not null it gets, for each [outer, inner], the largest value and then the
// logarithm of the sum that was divided by.
void Softmax(Team& team, const SoftmaxShape& shape, const float* in, float* out, float* log_sums);
void Softmax(Team& team, const SoftmaxShape& shape, const double* in, double* out, double* log_sums);

}  // namespace scull::core
