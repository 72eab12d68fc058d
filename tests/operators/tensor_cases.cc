#include <cmath>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

OpCase Concat(const char* name, const std::vector<Shape>& shapes, int axis) {
  OpCase op_case{.op = "concat", .name = name, .attrs = {{"axis", axis - shapes[0].rank()}}};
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
  };
  const OpCases creation = Creation();
  cases.insert(cases.end(), creation.begin(), creation.end());
  return cases;
}

}  // namespace scull::core
