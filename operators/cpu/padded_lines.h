// The part of an image that some output lines read, with its padding, so that every window is at a fixed stride.
#pragma once

#include <algorithm>

#include "operators/cpu/conv/convolution.h"
#include "platform/memory/scratch.h"

namespace scull::core {

template <typename T>
class PaddedLines {
 public:
  PaddedLines(const ConvGeometry& conv, const T* in, int64_t most_lines)
      : conv_(conv),
        in_(in),
        width_((conv.x.out - 1) * conv.x.stride + conv.x.extent()),
        copy_(HeightFor(most_lines) * line_stride()) {}

  const T* data() const { return copy_.data(); }
  int64_t line_stride() const { return width_ * conv_.in_channels; }

  // The lines are counted across the batch, and must be of one image.
  void Load(int64_t first_line, int64_t lines) const {
    const int64_t channels = conv_.in_channels;
    const int64_t before = std::min(conv_.x.pad_before, width_) * channels;
    const int64_t inside = std::min(conv_.x.in * channels, line_stride() - before);
    const T* image = in_ + first_line / conv_.y.out * conv_.y.in * conv_.x.in * channels;
    const int64_t top = conv_.y.Start(first_line % conv_.y.out);
    T* to = copy_.data();
    for (int64_t y = top; y < top + HeightFor(lines); ++y, to += line_stride()) {
      if (y < 0 || y >= conv_.y.in) {
        std::fill_n(to, line_stride(), T{0});
        continue;
      }
      std::fill_n(to, before, T{0});
      std::copy_n(image + y * conv_.x.in * channels, inside, to + before);
      std::fill(to + before + inside, to + line_stride(), T{0});
    }
  }

 private:
  int64_t HeightFor(int64_t lines) const { return (lines - 1) * conv_.y.stride + conv_.y.extent(); }

  const ConvGeometry& conv_;
  const T* const in_;
  const int64_t width_;
  const Scratch<T> copy_;
};

}  // namespace scull::core
