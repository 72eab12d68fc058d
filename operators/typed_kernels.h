// Lists of CPU kernels for an OpDef, from one function template: `.kernels = SCULL_FLOAT_KERNELS(ErfCpu)`.
#pragma once

#include "framework/op/op_def.h"

namespace scull::core {

// For one function that serves float32 and float64.
inline std::vector<Kernel> ForFloats(KernelFunction run) {
  return {{.run = run}, {.dtype = DataType::kFloat64, .run = run}};
}

}  // namespace scull::core

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a template and a type.
#define SCULL_KERNEL_FOR(function, type) \
  ::scull::core::Kernel { .dtype = ::scull::core::DataTypeOf<type>(), .run = (function<type>) }
// NOLINTEND(bugprone-macro-parentheses)

#define SCULL_FLOAT_KERNELS(function) \
  { SCULL_KERNEL_FOR(function, float), SCULL_KERNEL_FOR(function, double) }

#define SCULL_NUMBER_KERNELS(function)                                                                          \
  {                                                                                                             \
    SCULL_KERNEL_FOR(function, float), SCULL_KERNEL_FOR(function, double), SCULL_KERNEL_FOR(function, int32_t), \
        SCULL_KERNEL_FOR(function, int64_t)                                                                     \
  }

#define SCULL_ALL_KERNELS(function)                                                                                \
  {                                                                                                                \
    SCULL_KERNEL_FOR(function, float), SCULL_KERNEL_FOR(function, double), SCULL_KERNEL_FOR(function, int32_t),    \
        SCULL_KERNEL_FOR(function, int64_t), SCULL_KERNEL_FOR(function, uint8_t), SCULL_KERNEL_FOR(function, bool) \
  }
