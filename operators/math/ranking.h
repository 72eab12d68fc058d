#pragma once

#include <cstdint>
#include <optional>
#include "framework/core/data_type.h"

namespace scull::core::ranking {

struct ArgParams {
  bool largest;
  std::optional<int64_t> axis;
  bool keep_axis;
  DataType dtype;
};

enum { kOut, kIndices };

struct SortParams {
  int64_t axis;
  bool descending;
  std::optional<int64_t> k;  // Unset for all.
};

}  // namespace scull::core::ranking
