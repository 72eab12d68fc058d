#pragma once

namespace scull::core::interpolate {

enum { kX, kSizeList, kOutSize, kScale, kOutGradient };

}  // namespace scull::core::interpolate
