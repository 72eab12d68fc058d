#include <cmath>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

OpCase Concat(const char* name, const std::vector<Shape>& shapes, int axis) {
  OpCase op_case{.op = "concat", .name = name, .attrs = {{"axis", axis - shapes[0].rank()}}, .smooth = false};
  Shape joined = shapes[0];
  joined[axis] = 0;
  for (const Shape& shape : shapes) joined[axis] += shape[axis];
  Array out{joined};
  int64_t start = 0;
  for (const Shape& shape : shapes) {
    const Array& part = op_case.inputs.emplace("X", Random(shape, static_cast<int>(start)))->second;
    for (const Shape& from : part.Indices()) {
      Shape to = from;
      to[axis] += start;
      out[to] = part[from];
    }
    start += shape[axis];
  }
  op_case.want = {{"Out", out}};
  return op_case;
}

OpCase Transpose(const char* name, const Shape& shape, const IntList& order, DataType dtype = DataType::kFloat32) {
  Array x = Random(shape, 0, 0, 200);
  x.dtype = dtype;
  for (double& value : x.values) value = std::floor(value);
  const auto permuted = [&](const Shape& index) {
    Shape result;
    for (const int64_t axis : order) result.push_back(index[static_cast<int>(axis)]);
    return result;
  };
  Array out{.shape = permuted(shape), .dtype = dtype};
  for (const Shape& index : x.Indices()) out[permuted(index)] = x[index];
  return {.op = "transpose2",
          .name = name,
          .inputs = {{"X", x}},
          .attrs = {{"axis", order}},
          .want = {{"Out", out}},
          .smooth = false};
}

// An op on a [2, 8, 5, 6] image, which the harness gives it in both layouts. `source` maps an index of the output to
// X's.
OpCase OnImage(const char* op, const char* name, Attributes attrs, const Shape& shape, Shape (*source)(Shape)) {
  const Array x = Random({2, 8, 5, 6});
  Array out{shape};
  for (const Shape& index : out.Indices()) out[index] = x[source(index)];
  const char* slot = std::string_view(op).ends_with("slice") ? "Input" : "X";
  return {op, name, {{slot, x}}, std::move(attrs), {{"Out", out}}};
}

// Each way of copying, over several tiles, and each op that works in either layout.
OpCases Copies() {
  return {
      Transpose("Matrices", {3, 67, 130}, {0, 2, 1}),
      Transpose("ToPixels", {2, 3, 40, 41}, {0, 2, 3, 1}),
      Transpose("ToPlanes", {2, 40, 41, 3}, {0, 3, 1, 2}),
      Transpose("Pairs", {2, 3000}, {1, 0}),
      Transpose("Heads", {2, 50, 8, 15}, {0, 2, 1, 3}),
      Transpose("LongRuns", {2, 3, 5000}, {1, 0, 2}),
      Transpose("RunsOfOneWord", {70, 90, 2}, {1, 0, 2}),
      Transpose("Bytes", {5, 37, 70}, {2, 0, 1}, DataType::kUint8),
      Transpose("RunsOfFourBytes", {9, 11, 4}, {1, 0, 2}, DataType::kUint8),
      Transpose("Int64", {37, 2, 70}, {2, 1, 0}, DataType::kInt64),
      OnImage("slice", "Channels", {{"axes", IntList{1}}, {"starts", IntList{3}}, {"ends", IntList{7}}}, {2, 4, 5, 6},
              [](Shape at) {
                return Shape{at[0], at[1] + 3, at[2], at[3]};
              }),
      OnImage("slice", "OneChannel",
              {{"axes", IntList{1}}, {"starts", IntList{3}}, {"ends", IntList{4}}, {"decrease_axis", IntList{1}}},
              {2, 5, 6},
              [](Shape at) {
                return Shape{at[0], 3, at[1], at[2]};
              }),
      OnImage("strided_slice", "Backwards",
              {{"axes", IntList{3}}, {"starts", IntList{5}}, {"ends", IntList{0}}, {"strides", IntList{-2}}},
              {2, 8, 5, 3},
              [](Shape at) {
                return Shape{at[0], at[1], at[2], 5 - 2 * at[3]};
              }),
      OnImage("split", "Whole", {{"axis", 1}, {"num", 1}}, {2, 8, 5, 6}, [](Shape at) { return at; }),
      OnImage("flip", "Channels", {{"axis", IntList{1}}}, {2, 8, 5, 6},
              [](Shape at) {
                return Shape{at[0], 7 - at[1], at[2], at[3]};
              }),
      OnImage("pad2d", "Reflects", {{"paddings", IntList{2, 0, 0, 1}}, {"mode", "reflect"}}, {2, 8, 7, 7},
              [](Shape at) {
                return Shape{at[0], at[1], std::abs(at[2] - 2), 5 - std::abs(at[3] - 5)};
              }),
      OnImage("pixel_shuffle", "Doubles", {{"upscale_factor", 2}}, {2, 2, 10, 12},
              [](Shape at) {
                return Shape{at[0], 4 * at[1] + at[2] % 2 * 2 + at[3] % 2, at[2] / 2, at[3] / 2};
              }),
      OnImage("channel_shuffle", "TwoGroups", {{"groups", 2}}, {2, 8, 5, 6},
              [](Shape at) {
                return Shape{at[0], at[1] % 2 * 4 + at[1] / 2, at[2], at[3]};
              }),
      OnImage("memcpy_h2d", "Copies", {}, {2, 8, 5, 6}, [](Shape at) { return at; }),
  };
}

// Paddle 2.4 and earlier wrote [1] where a slice of a shape is now [], and their programs mix the two.
OpCases SingleNumbers() {
  const Array single = Ints({}, {7});
  const Array list = Ints({1}, {8});
  return {
      {"concat", "SingleNumber", {{"X", single}, {"X", list}}, {}, {{"Out", Ints({2}, {7, 8})}}},
      {"stack", "SingleNumber", {{"X", single}, {"X", list}}, {}, {{"Y", Ints({2, 1}, {7, 8})}}},
      {"slice",
       "SingleNumber",
       {{"Input", single}},
       {{"axes", 0}, {"starts", 0}, {"ends", 1}},
       {{"Out", Ints({1}, {7})}}},
  };
}

OpCases Refusals() {
  const Array x = Random({2, 3});
  const Array image = Random({1, 3, 2, 2});
  const Array two = Ints({1}, {2});
  const Array pair = Ints({2}, {0, 1});
  const IntList huge = {INT64_MAX, INT64_MAX};
  return {
      {"flatten_contiguous_range", "Backwards", {{"X", x}}, {{"stop_axis", 0}}, {}, "must not be the later"},
      {"unsqueeze2", "NoSuchAxis", {{"X", x}}, {{"axes", IntList{3}}}, {}, "it must be from -3 to 2"},
      {"reshape2_grad", "NoShape", {{"Out@GRAD", x}}, {}, {}, "neither the forward op's input nor its XShape"},
      {"transpose2", "AxisTwice", {{"X", x}}, {{"axis", IntList{0, 0}}}, {}, "it must name each once"},
      {"pixel_shuffle", "Channels", {{"X", image}}, {{"upscale_factor", 2}}, {}, "must be a multiple of 4"},
      {"channel_shuffle", "NoGroups", {{"X", image}}, {{"groups", 0}}, {}, "groups is 0"},
      {"stack", "Mismatch", {{"X", x}, {"X", Random({3, 2})}}, {}, {}, "they must be alike"},
      {"split", "FewOutputs", {{"X", x}}, {{"num", 2}}, {}, "there are 2 parts but 1 outputs"},
      {"split", "WrongSum", {{"X", x}}, {{"sections", IntList{3}}}, {}, "the sections add up to 3"},
      {"unstack", "FewOutputs", {{"X", x}}, {}, {}, "there are 2 parts but 1 outputs"},
      {"strided_slice",
       "NoStep",
       {{"Input", x}},
       {{"axes", 0}, {"starts", 0}, {"ends", 1}, {"strides", 0}},
       {},
       "a step is 0"},
      {"set_value", "WrongShape", {{"Input", x}, {"ValueTensor", Random({2})}}, {}, {}, "does not broadcast to [2, 3]"},
      {"set_value", "FewValues", {{"Input", x}}, {{"shape", 3}, {"values", 1.0}}, {}, "it lists 1 values"},
      {"tile", "Huge", {{"X", x}}, {{"repeat_times", huge}}, {}, "too large for any machine"},
      {"expand_v2", "WrongShape", {{"X", x}}, {{"shape", IntList{2, 6}}}, {}, "does not broadcast to [2, 6]"},
      {"pad", "Huge", {{"X", Random({2})}}, {{"paddings", huge}}, {}, "must fit int32"},
      {"pad2d",
       "ReflectsTooFar",
       {{"X", image}},
       {{"paddings", IntList{2, 0, 0, 0}}, {"mode", "reflect"}},
       {},
       "too short for a padding of 2"},
      {"roll", "FewShifts", {{"X", x}}, {{"shifts", 1}, {"axis", IntList{0, 1}}}, {}, "1 shifts for 2 axes"},
      {"unfold", "LargeWindow", {{"X", image}}, {{"kernel_sizes", IntList{3, 3}}}, {}, "the window is larger"},
      {"gather", "Outside", {{"X", x}, {"Index", two}}, {}, {}, "the index 2 is outside an axis of 2"},
      {"gather", "FloatIndices", {{"X", x}, {"Index", Random({1})}}, {}, {}, "must be int32 or int64"},
      {"gather_nd", "Outside", {{"X", x}, {"Index", Ints({2}, {0, -4})}}, {}, {}, "the index -4 is outside"},
      {"gather_nd", "TooDeep", {{"X", x}, {"Index", Ints({3}, {0, 0, 0})}}, {}, {}, "at most X's 2 dimensions"},
      {"take_along_axis",
       "TooWide",
       {{"Input", x}, {"Index", Ints({1, 4}, {0, 0, 0, 0})}},
       {},
       {},
       "larger only on axis 0"},
      {"scatter",
       "FewUpdates",
       {{"X", x}, {"Ids", pair}, {"Updates", Random({1, 3})}},
       {},
       {},
       "it must be 2 rows of [3]"},
      {"scatter_nd_add",
       "Outside",
       {{"X", x}, {"Index", two}, {"Updates", Random({3})}},
       {},
       {},
       "the index 2 is outside"},
      {"index_put",
       "WrongMask",
       {{"x", x}, {"indices", Ints({3}, {1, 0, 1}, DataType::kBool)}, {"value", Random({1})}},
       {},
       {},
       "does not fit x's [2, 3]"},
      {"repeat_interleave", "Negative", {{"X", x}}, {{"Repeats", -1}}, {}, "none may be negative"},
      {"one_hot_v2", "Outside", {{"X", two}}, {{"depth", 2}}, {}, "the class 2 is outside the depth of 2"},
      {"masked_select",
       "WrongMask",
       {{"X", x}, {"Mask", Ints({2}, {1, 0}, DataType::kBool)}},
       {},
       {},
       "do not broadcast"},
      {"range", "NoStep", {{"Start", two}, {"End", two}, {"Step", Ints({1}, {0})}}, {}, {}, "Step is 0"},
      {"assign_value", "FewValues", {}, {{"shape", 2}, {"fp32_values", 1.0}}, {}, "it lists 1 values"},
      {"randint", "NoRange", {}, {{"low", 1}, {"high", 1}}, {}, "low must be the smaller"},
      {"gaussian_random", "Integers", {}, {{"dtype", 2}}, {}, "does not make int32"},
      {"dropout", "Probability", {{"X", x}}, {{"dropout_prob", 1.5}}, {}, "it must be from 0 to 1"},
  };
}

OpCases Creation() {
  const Attributes uniform = {{"shape", IntList{2}}, {"seed", 7}};
  return {
      {"fill_constant",
       "OnThreads",
       {},
       {{"shape", IntList{70'001}}, {"value", 1.5}},
       {{"Out", {{70'001}, std::vector(70'001, 1.5)}}}},
      {"fill_constant",
       "TextBeatsValue",
       {},
       {{"dtype", 3}, {"value", 1.0}, {"str_value", "-7"}},
       {{"Out", Ints({}, {-7}, DataType::kInt64)}}},
      {"fill_constant",
       "Bool",
       {},
       {{"shape", IntList{3}}, {"dtype", 0}, {"value", 1.0}},
       {{"Out", Ints({3}, {1, 1, 1}, DataType::kBool)}}},
      {"fill_constant", "Infinity", {}, {{"str_value", "-inf"}}, {{"Out", {{}, {-INFINITY}}}}},
      {"fill_constant",
       "ValueTensor",
       {{"ValueTensor", {{1}, {4}}}},
       {{"shape", IntList{2}}},
       {{"Out", {{2}, {4, 4}}}}},
      {"fill_constant",
       "ShapeTensor",
       {{"ShapeTensor", Ints({2}, {1, 2})}},
       {{"shape", IntList{9}}},
       {{"Out", {{1, 2}, {0, 0}}}}},
      {"fill_constant", "UnknownSize", {}, {{"shape", IntList{-1}}}, {}, "has a negative size"},
      {"fill_constant", "Huge", {}, {{"shape", IntList{1LL << 40, 1LL << 40}}}, {}, "too large for any machine"},
      // Paddle's own numbers.
      {"uniform_random", "Paddle2", {}, uniform, {{"Out", {{2}, {0.5087706, 0.89860237}}}}},
      {"uniform_random", "Paddle1", {}, uniform, {{"Out", {{2}, {-0.9996853, 0.19045424}}}}, "", -1, Release::k1_8},
      {"uniform_random",
       "DiagonalTooLong",
       {},
       {{"shape", IntList{2}}, {"diag_num", 3}},
       {},
       "reach outside the output"},
      {"gaussian_random",
       "NoSpread",
       {},
       {{"shape", IntList{2}}, {"seed", 1}, {"mean", 3.0}, {"std", 0.0}},
       {{"Out", {{2}, {3, 3}}}}},
  };
}

}  // namespace

OpCases TensorCases() {
  const Array six = Ints({2, 3}, {0, 1, 2, 3, 4, 5});
  const auto range = [](IntList axes, IntList starts, IntList ends, IntList dropped = {}) {
    return Attributes{{"axes", axes}, {"starts", starts}, {"ends", ends}, {"decrease_axis", dropped}};
  };
  OpCases cases = {
      {"assign", "Integers", {{"X", six}}, {}, {{"Out", six}}},
      {"shape", "Empty", {{"Input", Random({4, 0, 2})}}, {}, {{"Out", Ints({3}, {4, 0, 2})}}},
      {"reshape2",
       "KeepsAndInfers",
       {{"X", six}},
       {{"shape", IntList{0, 1, -1}}},
       {{"Out", Ints({2, 1, 3}, six.values)}, {"XShape", Ints({0, 2, 3}, {})}}},
      {"reshape2",
       "ListBeatsTensor",
       {{"X", six}, {"ShapeTensor", Ints({1}, {-1})}, {"Shape", Ints({2}, {3, 2})}},
       {},
       {{"Out", Ints({6}, six.values)}}},
      {"reshape2",
       "WrongCount",
       {{"X", six}},
       {{"shape", IntList{4, -1}}},
       {},
       "X has 6 elements, which do not fit the shape [4, -1]"},
      {"slice",
       "WrapsAndClamps",
       {{"Input", six}},
       range({1}, {-2}, {INT32_MAX}),
       {{"Out", Ints({2, 2}, {1, 2, 4, 5})}}},
      {"slice", "LastElement", {{"Input", six}}, range({1}, {-1}, {0}, {1}), {{"Out", Ints({2}, {2, 5})}}},
      {"slice", "Scalar", {{"Input", six}}, range({0, 1}, {1, 0}, {2, 1}, {0, 1}), {{"Out", Ints({}, {3})}}},
      {"slice",
       "VectorInPaddle1",
       {{"Input", six}},
       range({0, 1}, {1, 0}, {2, 1}, {0, 1}),
       {{"Out", Ints({1}, {3})}},
       "",
       -1,
       Release::k1_8},
      {"slice",
       "TensorBounds",
       {{"Input", six}, {"StartsTensor", Ints({1}, {1})}},
       range({0}, {0}, {2}),
       {{"Out", Ints({1, 3}, {3, 4, 5})}}},
      {"slice",
       "DropsTooMuch",
       {{"Input", six}},
       range({1}, {0}, {2}, {1}),
       {},
       "axis 1 is to be dropped but has 2 elements"},
      Concat("Channels", {{2, 3, 40, 41}, {2, 9, 40, 41}, {2, 1, 40, 41}}, 1),
      Concat("Rows", {{2, 3, 2, 4}, {2, 3, 1, 4}}, 2),
      Concat("BatchWithAnEmptyPart", {{2, 3}, {0, 3}, {1, 3}}, 0),
      {"concat",
       "AxisTensor",
       {{"X", six}, {"X", six}, {"AxisTensor", Ints({1}, {1})}},
       {},
       {{"Out", Ints({2, 6}, {0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5})}}},
      {"concat", "Mismatch", {{"X", Random({2, 3})}, {"X", Random({2, 4})}}, {}, {}, "they may differ only on axis 0"},
      {"slice",
       "EndBeforeStartUntilPaddle3",
       {{"Input", six}},
       {{"axes", IntList{1}}, {"starts", IntList{2}}, {"ends", IntList{1}}},
       {},
       "the end may not come first"},
      {"squeeze2",
       "LongerAxisInPaddle1",
       {{"X", six}},
       {{"axes", IntList{1}}},
       {},
       "it must have 1",
       -1,
       Release::k1_8},
      {"layer_norm", "LargeEpsilon", {{"X", Random({2, 3})}}, {{"epsilon", 0.01}}, {}, "from 0 to 0.001"},
  };
  for (const OpCases& table : {Copies(), SingleNumbers(), Refusals(), Creation()}) {
    cases.insert(cases.end(), table.begin(), table.end());
  }
  return cases;
}

}  // namespace scull::core
