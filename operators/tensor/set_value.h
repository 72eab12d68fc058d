#pragma once

#include <cstddef>
#include <optional>
#include <vector>
#include "operators/cpu/strided_copy.h"

namespace scull::core::set_value {

enum { kInput, kValueTensor };

struct Plan {
  std::optional<CopyPlan> copy;
  std::vector<std::byte> values;
};

}  // namespace scull::core::set_value
