#pragma once

#include "platform/team.h"

namespace scull::core {

// [batch, rows, columns] to [batch, columns, rows].
void Transpose(Team& team, int64_t batch, int64_t rows, int64_t columns, const float* in, float* out);

}  // namespace scull::core
