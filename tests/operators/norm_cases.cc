#include <cmath>
#include <functional>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

constexpr double kEpsilon = 0x1p-10;

// Says, for an element, which of some sets it belongs to.
using SetOf = std::function<int64_t(const Shape&)>;

struct Normalized {
  OpCase op_case;  // Wants Y.
  Array means;
  Array variances;

  Array InverseDeviations() const {
    Array inverse = variances;
    for (double& value : inverse.values) value = 1 / std::sqrt(value + kEpsilon);
    return inverse;
  }
};

Normalized Normalize(const char* op, const char* name, const Shape& shape, const Shape& sets, const SetOf& set_of,
                     int64_t weights, const SetOf& weight_of, double center = 0) {
  const Array x = Random(shape, 0, center - 1, center + 1);
  const Array scale = Random({weights}, 1, 0.5, 2);
  const Array bias = Random({weights}, 2);
  const auto share = static_cast<double>(sets.numel()) / static_cast<double>(shape.numel());
  Normalized result{{op, name, {{"X", x}, {"Scale", scale}, {"Bias", bias}}, {{"epsilon", kEpsilon}}}, {sets}, {sets}};
  std::vector<double>& means = result.means.values;
  for (const Shape& at : x.Indices()) means[set_of(at)] += x[at] * share;
  for (const Shape& at : x.Indices())
    result.variances.values[set_of(at)] += std::pow(x[at] - means[set_of(at)], 2) * share;
  const Array units = result.InverseDeviations();
  Array y{shape};
  for (const Shape& at : x.Indices()) {
    y[at] = (x[at] - means[set_of(at)]) * units.values[set_of(at)] * scale.values[weight_of(at)] +
            bias.values[weight_of(at)];
  }
  result.op_case.want["Y"] = y;
  return result;
}

// The running statistics equal the batch's, so that one answer serves training and inference.
OpCase BatchNorm(const char* op, const char* name, const Shape& shape, const std::string& format, bool is_test) {
  const int axis = format == "NHWC" ? shape.rank() - 1 : 1;
  const auto channel = [&](const Shape& at) { return at[axis]; };
  Normalized norm = Normalize(op, name, shape, {shape[axis]}, channel, shape[axis], channel);
  OpCase& op_case = norm.op_case;
  op_case.inputs.insert({{"Mean", norm.means}, {"Variance", norm.variances}});
  op_case.attrs.Set("data_layout", format);
  op_case.attrs.Set("is_test", int64_t{is_test ? 1 : 0});
  if (!is_test) op_case.want.insert({{"SavedMean", norm.means}, {"SavedVariance", norm.InverseDeviations()}});
  return op_case;
}

OpCase GroupNorm(const Shape& shape, int64_t groups) {
  const auto group = [&](const Shape& at) { return at[0] * groups + at[1] * groups / shape[1]; };
  Normalized norm = Normalize("group_norm", "OnThreads", shape, {shape[0], groups}, group, shape[1],
                              [](const Shape& at) { return at[1]; });
  norm.op_case.attrs.Set("groups", groups);
  norm.op_case.want.insert({{"Mean", norm.means}, {"Variance", norm.variances}});
  return norm.op_case;
}

OpCase InstanceNorm(const Shape& shape) {
  const auto plane = [&](const Shape& at) { return at[0] * shape[1] + at[1]; };
  Normalized norm = Normalize("instance_norm", "OnThreads", shape, {shape[0] * shape[1]}, plane, shape[1],
                              [](const Shape& at) { return at[1]; });
  norm.op_case.want.insert({{"SavedMean", norm.means}, {"SavedVariance", norm.InverseDeviations()}});
  return norm.op_case;
}

OpCase LayerNorm(const char* name, int64_t rows, int64_t columns, double center) {
  Normalized norm = Normalize(
      "layer_norm", name, {rows, columns}, {rows}, [](const Shape& at) { return at[0]; }, columns,
      [](const Shape& at) { return at[1]; }, center);
  norm.op_case.want.insert({{"Mean", norm.means}, {"Variance", norm.variances}});
  norm.op_case.smooth = center == 0;  // Elsewhere, the rounding of the mean would swamp a difference.
  return norm.op_case;
}

}  // namespace

OpCases NormCases() {
  const Array x = Random({2, 3});
  const Array two = Random({2});
  return {
      BatchNorm("batch_norm", "Image", {3, 19, 31, 29}, "NCHW", true),
      BatchNorm("batch_norm", "Rows", {5, 9}, "NCHW", true),
      BatchNorm("batch_norm", "Nhwc", {2, 3, 4, 9}, "NHWC", true),
      BatchNorm("batch_norm", "TrainingOnThreads", {5, 19, 31, 29}, "NCHW", false),
      BatchNorm("sync_batch_norm", "Training", {4, 9, 3}, "NCHW", false),
      GroupNorm({3, 18, 31, 29}, 3),
      InstanceNorm({2, 11, 50, 47}),
      LayerNorm("OnThreads", 301, 131, 0),
      LayerNorm("LongRowsFarFromZero", 3, 5000, 16),  // A variance taken from a sum of squares would be lost.
      {"batch_norm",
       "WrongMean",
       {{"X", x}, {"Mean", two}, {"Variance", two}},
       {},
       {},
       "Mean has 2 elements; it must have 3"},
      {"batch_norm", "NoChannels", {{"X", two}, {"Mean", two}, {"Variance", two}}, {}, {}, "it must have 2 at least"},
      {"layer_norm", "WrongScale", {{"X", x}, {"Scale", two}}, {}, {}, "Scale has 2 elements; it must have 3"},
      {"layer_norm", "NoSuchAxis", {{"X", x}}, {{"begin_norm_axis", 2}}, {}, "there is no axis 2"},
      {"group_norm", "UnevenGroups", {{"X", x}}, {{"groups", 2}}, {}, "multiple of the 2 groups"},
      {"group_norm", "NoGroups", {{"X", x}}, {}, {}, "groups is -1"},
      {"lrn", "EvenWindow", {{"X", Random({1, 2, 1, 1})}}, {{"n", 2}}, {}, "positive and odd"},
  };
}

}  // namespace scull::core
