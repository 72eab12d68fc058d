#pragma once

#include <cstdint>

namespace scull::core::embedding {

enum { kTable, kIds, kOutGrad };
inline constexpr int64_t kNoPadding = -1;

struct Params {
  bool replaces_last_axis;  // lookup_table does, and lookup_table_v2 adds one.
  int64_t padding_id;
  bool sparse;
};

}  // namespace scull::core::embedding
