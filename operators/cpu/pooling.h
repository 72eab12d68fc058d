#pragma once

#include "operators/window.h"
#include "platform/team.h"

namespace scull::core {

// What an average is divided by.
enum class PoolDivisor {
  kPixelsInImage,
  kPixelsInPaddedImage,
  kWholeWindow,
};

// Pooling of images whose memory is ordered N, H, W, C.
struct PoolGeometry {
  int64_t batch;
  int64_t channels;
  WindowAxis y;
  WindowAxis x;
  bool is_max;
  bool adaptive;  // If so, the windows divide the image as evenly as they can.
  PoolDivisor divisor;
};

void Pool(Team& team, const PoolGeometry& pool, const float* in, float* out);

}  // namespace scull::core
