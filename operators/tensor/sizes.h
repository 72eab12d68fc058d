// Arithmetic on sizes and shapes, for the shape rules of the ops that move elements.
#pragma once

#include "framework/core/shape.h"

namespace scull::core {

// For sizes that come from attributes. They throw where int64 would overflow.
int64_t SizeSum(int64_t a, int64_t b);
int64_t SizeProduct(int64_t a, int64_t b);

// Adds an axis, which is counted from the end of the result if it is negative, and returns its position.
int InsertAxis(Shape& shape, int64_t axis, int64_t size);
// With leading 1s, if it has fewer axes.
Shape WithRank(Shape shape, int rank);

}  // namespace scull::core
