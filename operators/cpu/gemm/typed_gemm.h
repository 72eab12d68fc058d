// Matrix products for code that is a template over its element type.
#pragma once

#include <cstdint>

#include "platform/threads/team.h"

namespace scull::core {

// out[m, n] = a[m, k] * b[k, n], where a row-major operand may be stored as its transpose. float takes the packed
// kernel, and double, int32_t and int64_t plain loops, in which integers wrap around.
template <typename T>
void TypedGemm(Team& team, int64_t m, int64_t n, int64_t k, const T* a, bool a_transposed, const T* b,
               bool b_transposed, T* out);

}  // namespace scull::core
