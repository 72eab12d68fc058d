#pragma once

#include "framework/op_context.h"

namespace scull::core {

// The first two inputs of ops that make a tensor from nothing.
enum { kShapeTensor, kShapeTensorList, kAfterShapeInputs };

inline std::vector<SlotDef> ShapeInputs() { return {{"ShapeTensor", kSizes}, {"ShapeTensorList", kSizes | kList}}; }

inline Shape RequestedShape(const ShapeContext& ctx, const std::vector<int64_t>& attribute) {
  if (ctx.HasInput(kShapeTensor)) return Shape(ctx.Ints(kShapeTensor));
  return Shape(ctx.HasInput(kShapeTensorList) ? ctx.Ints(kShapeTensorList) : attribute);
}

}  // namespace scull::core
