#include <cmath>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

Array SoftmaxOf(const Array& x, int axis) {
  Shape kept = x.shape;
  kept[axis] = 1;
  Array sums{kept};
  Array out = x;
  for (const Shape& at : x.Indices()) sums[at] += std::exp(x[at]);
  for (const Shape& at : x.Indices()) out[at] = std::exp(x[at]) / sums[at];
  return out;
}

OpCase Softmax(const char* name, const Shape& shape, int axis) {
  const Array x = Random(shape, 0, -4, 4);
  return {"softmax", name, {{"X", x}}, {{"axis", axis - shape.rank()}}, {{"Out", SoftmaxOf(x, axis)}}};
}

// Class 1 is ignored.
OpCase CrossEntropy(const char* name, const Shape& shape, int axis, DataType label_type) {
  const bool soft = label_type == DataType::kFloat32;
  const Array logits = Random(shape, 0, -3, 3);
  const Array softmax = SoftmaxOf(logits, axis);
  Shape kept = shape;
  kept[axis] = 1;
  Array label = soft ? SoftmaxOf(Random(shape, 1), axis) : Array{.shape = kept, .dtype = label_type};
  for (size_t i = 0; !soft && i < label.values.size(); ++i) label.values[i] = static_cast<double>(i * 5 % shape[axis]);
  Array loss{kept};
  for (const Shape& at : logits.Indices()) {
    const bool is_label = label[at] == static_cast<double>(at[axis]) && at[axis] != 1;
    loss[at] -= (soft ? label[at] : is_label ? 1 : 0) * std::log(softmax[at]);
  }
  return {"softmax_with_cross_entropy",
          name,
          {{"Logits", logits}, {"Label", label}},
          {{"axis", axis}, {"soft_label", soft ? 1 : 0}, {"ignore_index", 1}},
          {{"Softmax", softmax}, {"Loss", loss}}};
}

void AddLosses(OpCases& cases) {
  const char* op = "softmax_with_cross_entropy";
  const Array far = {{1, 2}, {0, 100}};
  const std::multimap<std::string, Array> ignored = {
      {"Softmax", {{1, 2}, {0.25, 0.75}}}, {"Label", Ints({1, 1}, {-100})}, {"Loss@GRAD", {{1, 1}, {2}}}};
  cases.insert(cases.end(),
               {
                   Softmax("Rows", {300, 37}, 1),
                   Softmax("Channels", {2, 5, 19, 23}, 1),
                   Softmax("OneClass", {3, 1}, 1),
                   CrossEntropy("Rows", {700, 11}, 1, DataType::kInt64),
                   CrossEntropy("Channels", {2, 3, 9}, 1, DataType::kInt32),
                   CrossEntropy("Soft", {4, 6, 3}, 1, DataType::kFloat32),
                   {.op = op,
                    .name = "LossStopsAt64",
                    .inputs = {{"Logits", far}, {"Label", Ints({1, 1}, {0})}},
                    .want = {{"Loss", {{1, 1}, {64}}}},
                    .smooth = false},
                   {op, "LabelOutOfRange", {{"Logits", far}, {"Label", Ints({1, 1}, {2})}}, {}, {}, "classes"},
                   {op,
                    "LabelShape",
                    {{"Logits", far}, {"Label", Ints({2, 1}, {0, 0})}},
                    {},
                    {},
                    "Label has the shape [2, 1]; it must be [1, 1]"},
                   {"softmax_with_cross_entropy_grad",
                    "IgnoredInPaddle1",
                    ignored,
                    {},
                    {{"Logits@GRAD", {{1, 2}, {0.5, 1.5}}}},
                    "",
                    -1,
                    Release::k1_8},
               });
}

OpCase Adam(const char* name, Release release) {
  const Shape shape = {201, 101};
  const Array param = Random(shape, 1), grad = Random(shape, 2);
  Array moment1 = Random(shape, 3), moment2 = Random(shape, 4, 0, 1);
  OpCase op_case{.op = "adam",
                 .name = name,
                 .inputs = {{"Param", param},
                            {"Grad", grad},
                            {"Moment1", moment1},
                            {"Moment2", moment2},
                            {"LearningRate", {{}, {0.5}}},
                            {"Beta1Pow", {{1}, {0.25}}},
                            {"Beta2Pow", {{1}, {0.5625}}},
                            {"Beta2Tensor", {{1}, {0.75}}}},
                 .attrs = {{"beta1", 0.5}, {"epsilon", 0.25}},
                 .release = release};
  const double correction = std::sqrt(1 - 0.5625);
  Array out = param;
  for (const Shape& at : out.Indices()) {
    moment1[at] = 0.5 * moment1[at] + 0.5 * grad[at];
    moment2[at] = 0.75 * moment2[at] + 0.25 * grad[at] * grad[at];
    out[at] -= 0.5 * correction / 0.75 * moment1[at] /
               (std::sqrt(moment2[at]) + 0.25 * (release == Release::k1_8 ? 1 : correction));
  }
  op_case.want = {{"ParamOut", out},
                  {"Moment1Out", moment1},
                  {"Moment2Out", moment2},
                  {"Beta1PowOut", {{1}, {0.125}}},
                  {"Beta2PowOut", {{1}, {0.421875}}}};
  return op_case;
}

OpCase Sgd() {
  const Array param = Random({40'001}, 1), grad = Random({40'001}, 2);
  Array out = param;
  for (size_t i = 0; i < out.values.size(); ++i) out.values[i] -= 0.25 * grad.values[i];
  return {
      "sgd", "OnThreads", {{"Param", param}, {"Grad", grad}, {"LearningRate", {{1}, {0.25}}}}, {}, {{"ParamOut", out}}};
}

}  // namespace

OpCases NetworkCases() {
  OpCases cases = {Sgd(),
                   Adam("Paddle2", Release::k2_6),
                   Adam("Paddle1", Release::k1_8),
                   {"sgd",
                    "Mismatch",
                    {{"Param", Random({2})}, {"Grad", Random({3})}, {"LearningRate", Random({1})}},
                    {},
                    {},
                    "Grad has 3 elements"}};
  AddLosses(cases);
  return cases;
}

}  // namespace scull::core
