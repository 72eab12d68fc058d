#pragma once

#include "framework/shape.h"
#include "platform/team.h"

namespace scull::core {

// Copies a box of `sizes` between two tensors of any one type. Strides count elements.
void StridedCopy(Team& team, const Shape& sizes, size_t element_bytes, const void* from, const Shape& from_strides,
                 void* to, const Shape& to_strides);

}  // namespace scull::core
