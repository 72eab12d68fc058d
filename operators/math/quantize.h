#pragma once

#include <optional>

#include "operators/cpu/narrow/rounding.h"

namespace scull::core::quantize {

enum { kX, kScales };
enum { kOut, kOutScale };

// A scale is the magnitude that the highest level stands for.
struct Params {
  FixedLevels LevelsFor(float scale) const;

  bool rounds;                  // To levels.
  bool restores;                // From levels.
  std::optional<int64_t> axis;  // Along which the scales differ.
  float highest_level;
  float lowest_level;
  bool ties_to_even;
};

}  // namespace scull::core::quantize
