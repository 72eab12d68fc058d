#pragma once

#include "framework/op/op_context.h"

namespace scull::core {

// The one element of an optional input of any type, which beats an attribute.
inline double ScalarInputOr(const KernelContext& ctx, int slot, double attribute) {
  if (!ctx.HasInput(slot)) return attribute;
  return VisitDataType(ctx.InputType(slot).dtype,
                       [&]<typename T>(T) { return static_cast<double>(*ctx.Input<T>(slot)); });
}

}  // namespace scull::core
