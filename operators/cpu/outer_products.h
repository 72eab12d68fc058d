#pragma once

#include <cstdint>

namespace scull::core {

// A sum over the pixels of some lines of an image, each giving the outer product of a window and a row of `rows`.
template <typename T>
struct OuterProducts {
  int64_t lines;
  int64_t pixels;  // In a line.

  // Element `i` of a pixel's window is image[line * line_stride + pixel * pixel_stride + offsets[i]].
  const T* image;
  int64_t line_stride;
  int64_t pixel_stride;
  const int64_t* offsets;
  int64_t window;

  const T* rows;
  int64_t row_stride;
  int64_t columns;
};

// `sums` is [window, columns].
void AddOuterProducts(const OuterProducts<float>& products, float* sums);

}  // namespace scull::core
