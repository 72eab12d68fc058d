#pragma once

#include <array>
#include <utility>

#include "framework/core/attributes.h"
#include "framework/op/op_def.h"

namespace scull::core {

// How a window slides along one axis of an image.
struct WindowAxis {
  int64_t in = 0;
  int64_t out = 0;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t extent() const { return dilation * (kernel - 1) + 1; }
  // Where output `index` has its first tap; negative in the padding.
  constexpr int64_t Start(int64_t index) const { return index * stride - pad_before; }
  int64_t Tap(int64_t index, int64_t k) const { return Start(index) + k * dilation; }
  // How many windows fit. The division rounds towards zero, as Paddle's does.
  int64_t Windows() const { return (in + pad_before + pad_after - extent()) / stride + 1; }
  // The most pixels that the windows take. A stride that is longer than the window skips some.
  int64_t PixelsTaken() const { return out > 0 && kernel <= in / out ? kernel * out : in; }
  bool IsPointwise() const { return kernel == 1 && stride == 1 && pad_before == 0 && in == out; }
  // Of `windows` windows over `pixels` pixels, the range [first, second) of those whose tap `k` is not in the padding.
  std::pair<int64_t, int64_t> WindowsWithTap(int64_t k, int64_t windows, int64_t pixels) const;
  // For a transposed window: the input whose tap `k` lands on output `index`, or -1.
  int64_t TransposedSource(int64_t index, int64_t k) const {
    const int64_t scaled = index + pad_before - k * dilation;
    return scaled < 0 || scaled % stride != 0 || scaled / stride >= in ? -1 : scaled / stride;
  }
};

// The sizes of a rank-4 image whose memory is ordered N, H, W, C.
struct ImageSize {
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
};

// The attributes that say whether an op's logical shapes are NCHW or NHWC. Kernels see the same memory either way.
class ImageFormat {
 public:
  ImageFormat(const Attributes& attrs, std::string_view name);

  ImageSize SizeOf(const Shape& shape) const;
  Shape ShapeOf(const ImageSize& size) const;
  bool is_nhwc() const { return is_nhwc_; }
  LayoutRule layout() const { return is_nhwc_ ? LayoutRule::kPlain : LayoutRule::kChannelsLast; }

 private:
  bool is_nhwc_;
};

// The attributes that convolution and pooling share.
class WindowParams {
 public:
  explicit WindowParams(const Attributes& attrs);

  // Axis 0 is the height. Leaves `out` unset.
  WindowAxis Along(int axis, int64_t in, int64_t kernel) const;

  ImageFormat format;

 private:
  enum class Padding { kExplicit, kValid, kSame };

  Padding padding_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> paddings_;  // Top, bottom, left, right.
};

// Layout rules for ops that work on channels-last memory alone, by the name of the attribute that holds the format.
LayoutRule ChannelsLastByDataFormat(const Attributes& attrs);
LayoutRule ChannelsLastByDataLayout(const Attributes& attrs);
inline LayoutRule AlwaysChannelsLast(const Attributes& /*attrs*/) { return LayoutRule::kChannelsLast; }

// Two values, each from `least` to a bound that keeps products of sizes from overflowing.
std::vector<int64_t> ParsePair(const Attributes& attrs, std::string_view name, int64_t fallback, int64_t least);

}  // namespace scull::core
