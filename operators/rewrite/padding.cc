// Paddle pads an image by making a volume of it. That would take it out of channels-last memory and back, and a
// convolution can pad for itself.
#include <algorithm>

#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"

namespace scull::core {
namespace padding {
namespace {

using Ints = std::vector<int64_t>;

// unsqueeze, pad3d and squeeze become pad2d.
void PadAsImage(Rewriter& graph, const FoundOp& pad) {
  const std::optional<FoundOp> before = graph.WriterOf(pad.input(), {"unsqueeze", "unsqueeze2"});
  const std::optional<FoundOp> after = graph.OnlyReaderOf(pad.output());
  const Ints amounts = pad.attrs->Ints("paddings");  // Left, right, top, bottom, front, back.
  const std::string mode = pad.attrs->String("mode", "constant");
  if (!before || !after || !after->def->type.starts_with("squeeze") || after->input() != pad.output()) return;
  const bool is_last = pad.attrs->String("data_format", "NCDHW") == "NDHWC";
  const Ints depth_axis = {is_last ? 1 : 2};
  if (before->attrs->Ints("axes") != depth_axis || after->attrs->Ints("axes") != depth_axis || amounts[4] != 0 ||
      amounts[5] != 0 || mode == "circular") {
    return;
  }
  Attributes attrs{{"paddings", Ints{amounts[2], amounts[3], amounts[0], amounts[1]}},
                   {"mode", mode == "replicate" ? "edge" : mode},
                   {"data_format", is_last ? "NHWC" : "NCHW"}};
  if (const Attribute* value = pad.attrs->Find("value")) attrs.Set("pad_value", *value);
  graph.Replace(pad, *after, {"pad2d", {{before->input()}}, std::move(attrs)});
}

// Top, bottom, left and right, if it only adds a border of zeros to an image.
std::optional<Ints> BorderOf(const FoundOp& pad, bool is_nhwc) {
  constexpr int64_t kWidest = 64;
  Ints amounts = pad.attrs->Ints("paddings");
  if (pad.def->type == "pad") {
    const auto channels = amounts.begin() + (is_nhwc ? 6 : 2);
    if (amounts[0] != 0 || amounts[1] != 0 || channels[0] != 0 || channels[1] != 0) return {};
    amounts = Ints(amounts.begin() + (is_nhwc ? 2 : 4), amounts.begin() + (is_nhwc ? 6 : 8));
  } else if (pad.attrs->String("mode", "constant") != "constant" ||
             (pad.attrs->String("data_format", "NCHW") == "NHWC") != is_nhwc) {
    return {};
  }
  const bool fits = std::ranges::all_of(amounts, [](int64_t amount) { return amount >= 0 && amount <= kWidest; });
  return fits && pad.attrs->Double("pad_value", 0) == 0 ? std::optional(amounts) : std::nullopt;
}

void PadInConvolution(Rewriter& graph, const FoundOp& conv) {
  const std::optional<FoundOp> pad = graph.WriterOf(conv.input(), {"pad", "pad2d"});
  if (!pad || conv.attrs->String("padding_algorithm", "EXPLICIT") != "EXPLICIT") return;
  const Ints own = conv.attrs->Ints("paddings", {0, 0});
  const std::optional<Ints> border = BorderOf(*pad, conv.attrs->String("data_format", "NCHW") == "NHWC");
  if (!border || std::ranges::count(own, 0) != std::ssize(own)) return;
  NewOp padded = NewOp::Like(conv);
  padded.constants.params.reset();
  padded.inputs[0] = {pad->input()};
  padded.attrs.Set("paddings", *border);
  graph.Replace(conv, conv, std::move(padded));
}

}  // namespace
}  // namespace padding

void AddPaddingRewrites(OpRegistry& registry) {
  registry.AddRewrite("pad3d", padding::PadAsImage);
  for (const char* type : {"conv2d", "depthwise_conv2d"}) registry.AddRewrite(type, padding::PadInConvolution);
}

}  // namespace scull::core
