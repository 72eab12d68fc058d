// Where an element lies in images whose memory is ordered N, H, W, C.
#pragma once

#include "operators/cuda/packs.h"

namespace scull::core {

class Pixels {
 public:
  struct Place {
    int64_t image;
    int64_t y;
    int64_t x;
    int64_t channel;
  };

  Pixels(int64_t height, int64_t width, int64_t channels) : height_(height), width_(width), channels_(channels) {}

  bool AllowQuads() const { return channels_.size() % kQuad == 0; }
  SCULL_HOST_DEVICE Place At(int64_t index) const {
    const auto [pixel, channel] = channels_.Split(index);
    const auto [line, x] = width_.Split(pixel);
    const auto [image, y] = height_.Split(line);
    return {image, y, x, channel};
  }
  SCULL_HOST_DEVICE int64_t IndexOf(const Place& at) const {
    return ((at.image * height_.size() + at.y) * width_.size() + at.x) * channels_.size() + at.channel;
  }

 private:
  Divider height_;
  Divider width_;
  Divider channels_;
};

}  // namespace scull::core
