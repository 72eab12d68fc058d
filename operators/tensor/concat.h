#pragma once

#include <cstdint>

namespace scull::core::concat {

// In memory the output is rows, each made of one run from each input in turn.
struct Rows {
  int64_t count;
};

}  // namespace scull::core::concat
