#pragma once

#include <cstdint>
#include "framework/core/data_type.h"

namespace scull::core::one_hot {

struct OneHotParams {
  int64_t depth;
  DataType dtype;
  bool allows_outsiders;
};

}  // namespace scull::core::one_hot
