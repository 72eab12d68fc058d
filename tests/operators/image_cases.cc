#include <cmath>
#include <limits>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

struct Window {
  IntList strides = {1, 1};
  IntList paddings = {0, 0, 0, 0};
  IntList dilations = {1, 1};
  int64_t groups = 1;

  Attributes AsAttributes() const {
    return {{"strides", strides}, {"paddings", paddings}, {"dilations", dilations}, {"groups", groups}};
  }
  int64_t Tap(size_t axis, int64_t index, int64_t k) const {
    return index * strides[axis] - paddings[2 * axis] + k * dilations[axis];
  }
  int64_t Slack(size_t axis, int64_t kernel) const {
    return paddings[2 * axis] + paddings[2 * axis + 1] - dilations[axis] * (kernel - 1) - 1;
  }
};

// Visits each pair of a pixel on the strided side and one on the dense side, with the index of the weight that joins
// them.
template <typename Visit>
void ForEachTap(const Array& strided, const Shape& dense, const Array& filter, const Window& window, Visit visit) {
  const int64_t per_group = filter.shape[0] / window.groups;
  const std::vector<Shape> taps = Array{filter.shape.Axes(1, 4)}.Indices();
  for (const Shape& at : strided.Indices()) {
    for (const Shape& tap : taps) {
      const int64_t y = window.Tap(0, at[2], tap[1]);
      const int64_t x = window.Tap(1, at[3], tap[2]);
      if (y < 0 || y >= dense[2] || x < 0 || x >= dense[3]) continue;
      visit(at, Shape{at[0], at[1] / per_group * filter.shape[1] + tap[0], y, x}, Shape{at[1], tap[0], tap[1], tap[2]});
    }
  }
}

OpCase Conv(const char* op, const std::string& name, const Shape& in_shape, const Shape& filter_shape,
            const Window& window) {
  const Array in = Random(in_shape, 1);
  const Array filter = Random(filter_shape, 2);
  const auto size = [&](int axis) {
    return (in_shape[axis + 2] + window.Slack(axis, filter_shape[axis + 2])) / window.strides[axis] + 1;
  };
  Array out{{in_shape[0], filter_shape[0], size(0), size(1)}};
  ForEachTap(out, in_shape, filter, window,
             [&](const Shape& to, const Shape& from, const Shape& tap) { out[to] += in[from] * filter[tap]; });
  return {op,
          name,
          {{"Input", in}, {"Filter", filter}},
          window.AsAttributes(),
          {{"Output", out}},
          "",
          2 * out.shape.numel() * filter_shape.Product(1, 4)};
}

OpCase Transposed(const char* name, const Shape& in_shape, const Shape& filter_shape, const Window& window,
                  int64_t extra = 0) {
  const Array in = Random(in_shape, 1);
  const Array filter = Random(filter_shape, 2);
  const auto size = [&](int axis) {
    return (in_shape[axis + 2] - 1) * window.strides[axis] - window.Slack(axis, filter_shape[axis + 2]) + extra;
  };
  Array out{{in_shape[0], filter_shape[1] * window.groups, size(0), size(1)}};
  ForEachTap(in, out.shape, filter, window,
             [&](const Shape& from, const Shape& to, const Shape& tap) { out[to] += in[from] * filter[tap]; });
  Attributes attrs = window.AsAttributes();
  attrs.Set("output_padding", IntList{extra, extra});
  return {"conv2d_transpose", name, {{"Input", in}, {"Filter", filter}}, attrs, {{"Output", out}}};
}

void AddConvolutions(OpCases& cases) {
  const IntList ones = {1, 1, 1, 1};
  cases.insert(
      cases.end(),
      {
          Conv("conv2d", "Pointwise", {2, 13, 5, 7}, {20, 13, 1, 1}, {}),
          Conv("conv2d", "OnePixel", {1, 50, 1, 1}, {70, 50, 1, 1}, {}),
          Conv("conv2d", "PointwiseStrided", {1, 8, 7, 7}, {8, 8, 1, 1}, {.strides = {2, 2}}),
          Conv("conv2d", "FirstLayerOnThreads", {2, 3, 61, 47}, {8, 3, 3, 3}, {.strides = {2, 2}, .paddings = ones}),
          Conv("conv2d", "HeavyWeightsOnThreads", {1, 24, 4, 5}, {100, 24, 3, 3}, {.paddings = ones}),
          Conv("conv2d", "WinogradOnThreads", {2, 32, 13, 18}, {24, 32, 3, 3}, {.paddings = {1, 0, 2, 1}}),
          Conv("conv2d", "WinogradOddChannels", {1, 35, 5, 3}, {19, 35, 3, 3}, {}),
          Conv("conv2d", "WinogradFewChannels", {3, 9, 22, 26}, {17, 9, 3, 3}, {.paddings = ones}),
          Conv("conv2d", "WinogradLargeWeights", {1, 100, 6, 9}, {97, 100, 3, 3}, {.paddings = ones}),
          Conv("conv2d", "WinogradFiveByFive", {1, 9, 7, 11}, {15, 9, 5, 5}, {.paddings = {2, 2, 2, 2}}),
          Conv("conv2d", "NarrowGroups", {2, 16, 5, 7}, {16, 4, 3, 3},
               {.strides = {1, 2}, .paddings = ones, .groups = 4}),
          Conv("depthwise_conv2d", "Wide", {1, 17, 6, 19}, {17, 1, 5, 13}, {.paddings = {2, 2, 6, 6}, .groups = 17}),
          Conv("conv2d", "LineByLine", {2, 1, 19, 30}, {20, 1, 3, 5}, {.paddings = {3, 1, 0, 2}, .dilations = {2, 1}}),
          Conv("conv2d", "ToOneChannel", {2, 21, 6, 27}, {1, 21, 3, 3}, {.paddings = ones}),
          Conv("conv2d", "GroupsOfTwoOutputs", {1, 22, 6, 5}, {4, 11, 3, 3}, {.paddings = ones, .groups = 2}),
          Conv("conv2d", "WideKernel", {2, 32, 13, 18}, {24, 32, 3, 2}, {.paddings = {1, 0, 2, 1}}),
          Conv("conv2d", "PaddingWiderThanWindow", {1, 2, 2, 2}, {3, 2, 2, 3}, {.paddings = {4, 0, 5, 4}}),
          Conv("conv2d", "Dilated", {1, 5, 9, 11}, {17, 5, 3, 3}, {.paddings = {2, 2, 3, 3}, .dilations = {2, 3}}),
          Conv("conv2d", "Grouped", {2, 6, 6, 5}, {9, 2, 3, 3}, {.paddings = ones, .groups = 3}),
          Conv("conv2d", "GroupedPointwise", {1, 6, 6, 5}, {20, 3, 1, 1}, {.groups = 2}),
          Conv("conv2d", "NoImages", {0, 2, 3, 3}, {2, 2, 3, 3}, {}),
          Conv("depthwise_conv2d", "Multiplier", {1, 4, 5, 5}, {8, 1, 3, 3}, {.groups = 4}),
          Conv("depthwise_conv2d", "Dilated", {1, 19, 7, 9}, {19, 1, 3, 3},
               {.paddings = ones, .dilations = {2, 2}, .groups = 19}),
          Conv("depthwise_conv2d", "AllPadding", {1, 16, 1, 1}, {16, 1, 3, 3},
               {.paddings = {4, 4, 2, 12}, .groups = 16}),
          Conv("depthwise_conv2d", "OnThreads", {2, 24, 30, 33}, {24, 1, 3, 3}, {.paddings = ones, .groups = 24}),
          Transposed("Tiling", {2, 24, 5, 9}, {24, 24, 2, 2}, {.strides = {2, 2}}),
          Transposed("TilingToOneChannel", {1, 24, 30, 41}, {24, 1, 2, 2}, {.strides = {2, 2}}),
          Transposed("Overlapping", {2, 3, 4, 5}, {3, 9, 3, 4}, {.strides = {2, 3}, .paddings = {1, 0, 2, 1}}, 1),
          Transposed("Depthwise", {2, 19, 14, 15}, {19, 1, 4, 4}, {.strides = {2, 2}, .paddings = ones, .groups = 19},
                     1),
          Transposed("PointwiseAndGrown", {1, 3, 4, 5}, {3, 2, 1, 1}, {.dilations = {2, 2}}, 1),
          Transposed("GroupedDilated", {1, 4, 4, 3}, {4, 3, 2, 2},
                     {.paddings = ones, .dilations = {2, 3}, .groups = 2}),
          {"conv2d",
           "WrongChannels",
           {{"Input", Random({1, 2, 3, 3})}, {"Filter", Random({1, 3, 1, 1})}},
           {},
           {},
           "Input has 2 channels but Filter is for 3"},
          {"conv2d",
           "ImageTooSmall",
           {{"Input", Random({1, 1, 2, 2})}, {"Filter", Random({1, 1, 3, 3})}},
           {},
           {},
           "too small for a window of 3 by 3"},
          {"conv2d",
           "ZeroStride",
           {{"Input", Random({1, 1, 2, 2})}, {"Filter", Random({1, 1, 1, 1})}},
           {{"strides", IntList{0, 1}}},
           {},
           "strides holds 0"},
      });
  for (const int64_t kernel : {3, 5}) {
    for (const int64_t stride : {1, 2}) {
      for (const auto& [channels, width] : {std::pair<int64_t, int64_t>{3, 9}, {8, 50}, {20, 7}, {35, 21}}) {
        const int64_t pad = kernel / 2;
        cases.push_back(Conv("depthwise_conv2d", fmt::format("Kernel{}Stride{}Channels{}", kernel, stride, channels),
                             {2, channels, 5, width}, {channels, 1, kernel, kernel},
                             {.strides = {3 - stride, stride}, .paddings = {pad, pad, pad, pad}, .groups = channels}));
      }
    }
  }
}

// Windows of `kernel` that are `stride` apart, and start `pad` before the image.
OpCase Pooling(const std::string& type, const char* name, const Shape& shape, int64_t kernel, int64_t stride,
               int64_t pad, Attributes attrs) {
  const Array in = Random(shape, 0, -0.5, 1);
  const auto size = [&](int axis) { return (shape[axis] + 2 * pad - kernel) / stride + 1; };
  Array out{{shape[0], shape[1], size(2), size(3)}};
  for (const Shape& at : out.Indices()) {
    std::vector<double> seen;
    for (int64_t y = at[2] * stride - pad; y < at[2] * stride - pad + kernel; ++y) {
      for (int64_t x = at[3] * stride - pad; x < at[3] * stride - pad + kernel; ++x) {
        if (y >= 0 && y < shape[2] && x >= 0 && x < shape[3]) seen.push_back(in[{at[0], at[1], y, x}]);
      }
    }
    for (const double value : seen) out[at] += value / static_cast<double>(seen.size());
    if (type == "max") out[at] = std::ranges::max(seen);
  }
  attrs.Set("pooling_type", type);
  return {.op = "pool2d",
          .name = type + name,
          .inputs = {{"X", in}},
          .attrs = attrs,
          .want = {{"Out", out}},
          .smooth = type == "avg"};
}

void AddPooling(OpCases& cases) {
  for (const char* type : {"max", "avg"}) {
    cases.push_back(Pooling(type, "Padded", {2, 19, 27, 30}, 3, 2, 1,
                            {{"ksize", IntList{3, 3}}, {"strides", IntList{2, 2}}, {"paddings", IntList{1, 1}}}));
    cases.push_back(
        Pooling(type, "Global", {2, 27, 45, 45}, 45, 1, 0, {{"ksize", IntList{-1, -1}}, {"global_pooling", 1}}));
  }
  cases.push_back(Pooling("avg", "Adaptive", {1, 9, 6, 6}, 2, 2, 0, {{"ksize", IntList{3, 3}}, {"adaptive", 1}}));
  const Array row = {{1, 1, 1, 3}, {1, 2, 6}};
  const Attributes ceil = {{"pooling_type", "avg"},
                           {"ksize", IntList{1, 2}},
                           {"strides", IntList{1, 2}},
                           {"ceil_mode", 1},
                           {"exclusive", 0}};
  cases.push_back({"pool2d", "InclusiveAtTheEdge", {{"X", row}}, ceil, {{"Out", {{1, 1, 1, 2}, {1.5, 6}}}}});
  cases.push_back(
      {"pool2d", "InclusiveInPaddle1", {{"X", row}}, ceil, {{"Out", {{1, 1, 1, 2}, {1.5, 3}}}}, "", -1, Release::k1_8});
  cases.push_back({"pool2d",
                   "WindowWhollyInPadding",
                   {{"X", row}},
                   {{"ksize", IntList{1, 1}}, {"strides", IntList{1, 3}}, {"ceil_mode", 1}},
                   {{"Out", {{1, 1, 1, 2}, {1, std::numeric_limits<float>::lowest()}}}}});
  cases.push_back({"pool2d",
                   "NotAnImage",
                   {{"X", Random({3})}},
                   {{"ksize", IntList{1, 1}}},
                   {},
                   "X has 1 dimensions; it must have 4"});
}

// The gradient op of a convolution's case, by the same sum over taps.
OpCase GradientOf(const OpCase& forward) {
  const Attributes& attrs = forward.attrs;
  const Window window{attrs.Ints("strides"), attrs.Ints("paddings"), attrs.Ints("dilations"), attrs.Int("groups", 1)};
  const Array& in = forward.inputs.find("Input")->second;
  const Array& filter = forward.inputs.find("Filter")->second;
  const Array out_gradient = Random(forward.want.at("Output").shape, 3);
  const bool transposed = forward.op.ends_with("transpose");
  Array in_gradient{in.shape};
  Array filter_gradient{filter.shape};
  ForEachTap(transposed ? in : out_gradient, (transposed ? out_gradient : in).shape, filter, window,
             [&](const Shape& strided, const Shape& dense, const Shape& tap) {
               const Shape& from = transposed ? strided : dense;
               const double gradient = out_gradient[transposed ? dense : strided];
               in_gradient[from] += gradient * filter[tap];
               filter_gradient[tap] += gradient * in[from];
             });
  return {forward.op + "_grad",
          forward.name,
          {{"Input", in}, {"Filter", filter}, {"Output@GRAD", out_gradient}},
          attrs,
          {{"Input@GRAD", in_gradient}, {"Filter@GRAD", filter_gradient}}};
}

// With whole offsets, all alike, it is an ordinary convolution whose padding has moved.
OpCase Deformable() {
  OpCase moved =
      Conv("deformable_conv_v1", "OnThreads", {2, 12, 19, 23}, {20, 6, 3, 3}, {.paddings = {0, 2, 2, 0}, .groups = 2});
  Array offsets{{2, 3 * 18, 19, 23}};
  for (const Shape& at : offsets.Indices()) offsets[at] = at[1] % 2 == 0 ? 1 : -1;
  moved.inputs.emplace("Offset", offsets);
  moved.attrs = {{"paddings", IntList{1, 1}}, {"groups", 2}, {"deformable_groups", 3}};
  return moved;
}

void AddRefusals(OpCases& cases) {
  const Array image = Random({1, 1, 2, 2});
  const Array one = Random({1, 1, 1, 1});
  const auto refuse = [&](OpCase op_case, const char* error) {
    op_case.error = error;
    cases.push_back(std::move(op_case));
  };
  const IntList none;
  refuse({"conv2d", "EmptyStrides", {{"Input", image}, {"Filter", one}}, {{"strides", none}}}, "strides has 0 values");
  refuse({"conv2d", "EmptyDilations", {{"Input", image}, {"Filter", one}}, {{"dilations", none}}}, "dilations has 0");
  refuse({"pool2d", "EmptyWindow", {{"X", image}}, {{"ksize", none}}}, "ksize has 0 values");
  refuse({"unfold", "NoWindow", {{"X", image}}}, "kernel_sizes is missing");
  refuse({"im2sequence", "NoWindow", {{"X", image}}}, "kernels is missing");
  refuse({"elementwise_add", "FusedByPaddle", {{"X", one}, {"Y", one}}, {{"fuse_activation", "relu"}}},
         "fuse_activation is not supported");
  refuse({"matmul_v2", "ScaledByPaddle", {{"X", one}, {"Y", one}}, {{"fused_output_scale", 0.5}}},
         "fused_output_scale is not supported");
  refuse({"conv2d",
          "FusedByPaddle",
          {{"Input", image}, {"Filter", one}},
          {{"fuse_activation", "elu"}, {"use_mkldnn", int64_t{1}}}},
         "without Paddle's fusions");
  refuse({"conv2d_grad",
          "WrongGradient",
          {{"Input", image}, {"Filter", one}, {"Output@GRAD", one}},
          {},
          {{"Input@GRAD", image}}},
         "Output@GRAD has the shape [1, 1, 1, 1]; it must be [1, 1, 2, 2]");
  refuse({"conv2d_transpose",
          "OutputTooLarge",
          {{"Input", image}, {"Filter", one}},
          {{"strides", IntList{2, 2}}, {"output_size", IntList{5, 3}}}},
         "it must be from 3 to 4");
  refuse({"deformable_conv", "WrongOffset", {{"Input", image}, {"Filter", one}, {"Offset", image}}},
         "Offset has the shape [1, 1, 2, 2]; it must be [1, 2, 2, 2]");
  refuse({"pool2d_grad", "MaxWithoutOut", {{"X", image}, {"Out@GRAD", one}}, {{"ksize", IntList{2, 2}}}},
         "its input Out is missing");
  refuse({"max_pool2d_with_index_grad",
          "MaskOutOfRange",
          {{"X", image}, {"Mask", Ints({1, 1, 1, 1}, {4})}, {"Out@GRAD", one}},
          {{"ksize", IntList{2, 2}}}},
         "Mask holds 4");
}

}  // namespace

OpCases ImageCases() {
  OpCases cases;
  AddConvolutions(cases);
  for (size_t i = 0, count = cases.size(); i < count; ++i) {
    cases[i].smooth = false;  // The gradient is checked exactly instead.
    if (cases[i].error.empty()) cases.push_back(GradientOf(cases[i]));
  }
  cases.push_back(Deformable());
  AddPooling(cases);
  AddRefusals(cases);
  return cases;
}

}  // namespace scull::core
