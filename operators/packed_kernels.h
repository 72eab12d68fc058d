// For ops that pack their weights, in float32 and float64.
#pragma once

#include "framework/op/op_context.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are templates.
#define SCULL_PACKED_FLOAT_KERNELS(function, packer)                                                       \
  {                                                                                                        \
    {.dtype = ::scull::core::DataType::kFloat32, .run = (function<float>), .pack = (packer<float>)},       \
        {.dtype = ::scull::core::DataType::kFloat64, .run = (function<double>), .pack = (packer<double>)}, \
  }
// NOLINTEND(bugprone-macro-parentheses)
