// What the ops on volumes share. A volume is a tensor of rank 5, which stays in the layout that the program gives it.
#pragma once

#include <numeric>

#include "framework/op/op_context.h"
#include "operators/index_walk.h"
#include "operators/window.h"
#include "platform/arithmetic.h"

namespace scull::core::volume {

using Window = std::array<WindowAxis, 3>;  // Depth, height and width.

// A volume's sizes and strides, both in the order N, C, D, H, W.
struct View {
  Shape sizes;
  Shape strides;

  int64_t Offset(const Shape& index) const {
    return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
  }
};

class Format {
 public:
  explicit Format(const Attributes& attrs, std::string_view name = "data_format")
      : has_channels_last_(attrs.Choice(name, {"NCDHW", "NDHWC", "NCHW", "NHWC"}) % 2 == 1) {}

  int depth_axis() const { return has_channels_last_ ? 1 : 2; }
  View ViewOf(const Shape& shape) const { return {ChannelsFirst(shape), ChannelsFirst(PlainStrides(shape))}; }
  Shape ShapeOf(const Shape& s) const { return has_channels_last_ ? Shape{s[0], s[2], s[3], s[4], s[1]} : s; }

 private:
  Shape ChannelsFirst(const Shape& s) const { return has_channels_last_ ? Shape{s[0], s[4], s[1], s[2], s[3]} : s; }

  bool has_channels_last_;
};

// Three values, each from `least` to a bound that keeps products of sizes from overflowing.
inline std::vector<int64_t> ParseTriple(const Attributes& attrs, std::string_view name, int64_t fallback,
                                        int64_t least) {
  constexpr int64_t kMost = 1 << 16;
  std::vector<int64_t> values = attrs.Ints(name, {fallback, fallback, fallback});
  if (values.empty() && fallback == 0) values = {0, 0, 0};
  Require(values.size() == 3 && std::ranges::min(values) >= least && std::ranges::max(values) <= kMost,
          "the attribute {} must have 3 values, from {} to {}", name, least, kMost);
  return values;
}

// The attributes that convolution and pooling share. Each axis is read as that of an image would be.
class WindowAttributes {
 public:
  explicit WindowAttributes(const Attributes& attrs) {
    const std::vector<int64_t> pads = attrs.Ints("paddings", {0, 0, 0});
    Require(pads.size() == 3 || pads.size() == 6, "the attribute paddings has {} values; it must have 3 or 6",
            pads.size());
    const size_t each = pads.size() / 3;
    for (const size_t axis : {0, 1, 2}) {
      const auto twice = [&](const char* name) {
        return std::vector<int64_t>(2, ParseTriple(attrs, name, 1, 1)[axis]);
      };
      axes_.emplace_back(
          Attributes{{"strides", twice("strides")},
                     {"dilations", twice("dilations")},
                     {"paddings", std::vector<int64_t>{pads[axis * each], pads[axis * each + each - 1], 0, 0}},
                     {"padding_algorithm", attrs.String("padding_algorithm", "EXPLICIT")}});
    }
  }

  // Leaves each `out` unset.
  Window Over(const View& in, std::span<const int64_t> kernel) const {
    Require(in.sizes.Product(1, 5) > 0, "its input is {}; it must have channels and voxels", in.sizes);
    return {axes_[0].Along(0, in.sizes[2], kernel[0]), axes_[1].Along(0, in.sizes[3], kernel[1]),
            axes_[2].Along(0, in.sizes[4], kernel[2])};
  }

 private:
  std::vector<WindowParams> axes_;
};

}  // namespace scull::core::volume
