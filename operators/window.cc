#include "operators/window.h"

#include <algorithm>

#include "platform/arithmetic.h"
#include "platform/error.h"

namespace scull::core {
namespace {

constexpr int64_t kLargestWindowValue = 1 << 16;

void RequireInRange(const std::vector<int64_t>& values, std::string_view name, int64_t least) {
  for (const int64_t value : values) {
    Require(value >= least && value <= kLargestWindowValue, "the attribute {} holds {}; it must be from {} to {}", name,
            value, least, kLargestWindowValue);
  }
}

}  // namespace

std::pair<int64_t, int64_t> WindowAxis::WindowsWithTap(int64_t k, int64_t windows, int64_t pixels) const {
  const int64_t shift = Tap(0, k);
  return {CeilDiv(std::max<int64_t>(-shift, 0), stride),
          std::min(windows, CeilDiv(std::max<int64_t>(pixels - shift, 0), stride))};
}

ImageFormat::ImageFormat(const Attributes& attrs, std::string_view name)
    : is_nhwc_(attrs.Choice(name, {"NCHW", "NHWC", "AnyLayout", "ANYLAYOUT"}) == 1) {}

ImageSize ImageFormat::SizeOf(const Shape& shape) const {
  return is_nhwc_ ? ImageSize{shape[0], shape[3], shape[1], shape[2]}
                  : ImageSize{shape[0], shape[1], shape[2], shape[3]};
}

Shape ImageFormat::ShapeOf(const ImageSize& size) const {
  return is_nhwc_ ? Shape{size.batch, size.height, size.width, size.channels}
                  : Shape{size.batch, size.channels, size.height, size.width};
}

LayoutRule ChannelsLastByDataFormat(const Attributes& attrs) { return ImageFormat(attrs, "data_format").layout(); }
LayoutRule ChannelsLastByDataLayout(const Attributes& attrs) { return ImageFormat(attrs, "data_layout").layout(); }

std::vector<int64_t> ParsePair(const Attributes& attrs, std::string_view name, int64_t fallback, int64_t least) {
  std::vector<int64_t> values = attrs.Ints(name, {fallback, fallback});
  // Paddle writes an empty list for a size that is not asked for, and never for a window's own.
  if (values.empty() && fallback == 0) values = {0, 0};
  Require(values.size() == 2, "the attribute {} has {} values; it must have 2", name, values.size());
  RequireInRange(values, name, least);
  return values;
}

WindowParams::WindowParams(const Attributes& attrs)
    : format(attrs, "data_format"),
      padding_(static_cast<Padding>(attrs.Choice("padding_algorithm", {"EXPLICIT", "VALID", "SAME"}))),
      strides_(ParsePair(attrs, "strides", 1, 1)),
      dilations_(ParsePair(attrs, "dilations", 1, 1)),
      paddings_(attrs.Ints("paddings", {0, 0})) {
  if (paddings_.size() == 2) paddings_ = {paddings_[0], paddings_[0], paddings_[1], paddings_[1]};
  Require(paddings_.size() == 4, "the attribute paddings has {} values; it must have 2 or 4", paddings_.size());
  RequireInRange(paddings_, "paddings", 0);
}

WindowAxis WindowParams::Along(int axis, int64_t in, int64_t kernel) const {
  Require(kernel >= 1, "the window is empty; it must be 1 by 1 at least");
  WindowAxis window{.in = in, .kernel = kernel, .stride = strides_[axis], .dilation = dilations_[axis]};
  if (padding_ == Padding::kExplicit) {
    window.pad_before = paddings_[2 * static_cast<size_t>(axis)];
    window.pad_after = paddings_[2 * static_cast<size_t>(axis) + 1];
  } else if (padding_ == Padding::kSame) {
    const int64_t total = std::max<int64_t>((CeilDiv(in, window.stride) - 1) * window.stride + kernel - in, 0);
    window.pad_before = total / 2;
    window.pad_after = total - total / 2;
    window.dilation = 1;  // As Paddle does.
  }
  return window;
}

}  // namespace scull::core
