#pragma once

#include "framework/op/op_context.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"

namespace scull::core {

inline int64_t OneInteger(const KernelContext& ctx, int slot, const char* name) {
  const TensorType& type = ctx.InputType(slot);
  if (type.shape.numel() != 1 || (type.dtype != DataType::kInt32 && type.dtype != DataType::kInt64)) {
    Fail("{} is {}; it must be one int32 or int64", name, type.ToString());
  }
  return IntegerInput(ctx, slot)[0];
}

// For ops with `sizes_outputs`: makes an output of the first slot a copy of `value`, whatever its form.
inline void PassOn(const KernelContext& ctx, const TensorView& value, int output = 0) {
  ParallelCopy(ctx.team(), ctx.AllocateOutput<void>(0, value.type, output), value.data, value.type.bytes());
}

inline void PassOn(const KernelContext& ctx, int slot, int index, int output) {
  PassOn(ctx, {ctx.InputType(slot, index), ctx.Input<void>(slot, index)}, output);
}

}  // namespace scull::core
