// For ops whose tiles are whole lines of channels-last images. Lines are counted across the batch.
#pragma once

#include <algorithm>

#include "framework/op/tile_rule.h"
#include "operators/window.h"

namespace scull::core {

// The elements under the windows of the output lines [begin, end), given the elements in a line of the input.
inline Tile UnderWindows(const WindowAxis& y, int64_t begin, int64_t end, int64_t line_elements) {
  const auto at = [&](int64_t line, int64_t offset) {
    return (line / y.out * y.in + std::clamp<int64_t>(y.Start(line % y.out) + offset, 0, y.in)) * line_elements;
  };
  // The unread lines that end an image are included, so that neighbouring tiles leave no gap.
  return {at(begin, 0), end % y.out == 0 ? end / y.out * y.in * line_elements : at(end - 1, y.extent())};
}

}  // namespace scull::core
