// Loops over the channels of pixels, for float and double images whose memory is ordered N, H, W, C. They run on the
// calling thread.
#pragma once

#include <cstdint>

namespace scull::core {

// The offset of a tap that falls outside the image, and so is skipped.
inline constexpr int64_t kNoTap = -1;

// For each of some pixels, `count` places in an image, in elements, and their weights.
template <typename T>
struct Taps {
  int64_t count;
  const int64_t* offsets;
  const T* weights;
};

// Pixels that are `step` elements apart. A step of 0 repeats one.
template <typename T>
struct PixelRun {
  T* data;
  int64_t step;
};

template <typename T>
struct PixelLoops {
  // Those for this CPU.
  static const PixelLoops& Best();

  // out[p] = image[offsets[p]].
  void (*gather)(int64_t pixels, int64_t channels, const int64_t* offsets, const T* image, T* out);
  // out[p] = the weighted sum of its taps.
  void (*blend)(int64_t pixels, int64_t channels, Taps<T> taps, const T* image, PixelRun<T> out);
  // The transpose of `blend`: adds in[p], weighted, to each of its taps.
  void (*spread)(int64_t pixels, int64_t channels, Taps<T> taps, const T* in, T* image);
  // out[p] += a[p] * b[p].
  void (*add_products)(int64_t pixels, int64_t channels, PixelRun<const T> a, PixelRun<const T> b, PixelRun<T> out);
  void (*add)(int64_t count, const T* in, T* out);
};

template <>
const PixelLoops<float>& PixelLoops<float>::Best();
template <>
const PixelLoops<double>& PixelLoops<double>::Best();

}  // namespace scull::core
