#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

// `x_as` and `y_as` are the operands' shapes with the 1s that line them up.
OpCase Binary(const std::string& op, const char* name, const Shape& x_shape, const Shape& y_shape, int64_t axis,
              const Shape& x_as, const Shape& y_as) {
  const Array x = Random(x_shape, 1);
  const Array y = Random(y_shape, 2);
  Shape shape = x_as;
  for (int i = 0; i < shape.rank(); ++i) shape[i] = x_as[i] == 1 ? y_as[i] : x_as[i];
  Array out{shape};
  const Array x_aligned{x_as, x.values};
  const Array y_aligned{y_as, y.values};
  for (const Shape& at : out.Indices())
    out[at] = op == "elementwise_add" ? x_aligned[at] + y_aligned[at] : x_aligned[at] * y_aligned[at];
  return {op, name, {{"X", x}, {"Y", y}}, {{"axis", axis}}, {{"Out", out}}};
}

void AddElementwise(OpCases& cases) {
  for (const std::string op : {"elementwise_add", "elementwise_mul"}) {
    cases.insert(cases.end(),
                 {Binary(op, "SameShape", {2, 3, 5, 7}, {2, 3, 5, 7}, -1, {2, 3, 5, 7}, {2, 3, 5, 7}),
                  Binary(op, "ByChannelOnThreads", {2, 19, 37, 41}, {19}, 1, {2, 19, 37, 41}, {1, 19, 1, 1}),
                  Binary(op, "SqueezeExcite", {2, 10, 4, 3}, {2, 10, 1, 1}, -1, {2, 10, 4, 3}, {2, 10, 1, 1}),
                  Binary(op, "LowerRankImage", {2, 9, 4, 3}, {9, 4, 3}, -1, {2, 9, 4, 3}, {1, 9, 4, 3}),
                  Binary(op, "BothBroadcast", {4, 1, 3}, {2, 1, 5, 1}, -1, {1, 4, 1, 3}, {2, 1, 5, 1}),
                  Binary(op, "TrailingOnesHang", {4, 2, 3}, {3, 1}, 2, {4, 2, 3}, {1, 1, 3}),
                  Binary(op, "Scalars", {}, {}, -1, {}, {}), Binary(op, "Empty", {0, 3}, {3}, -1, {0, 3}, {1, 3})});
    cases.push_back(
        {op, "Mismatch", {{"X", Random({2, 3})}, {"Y", Random({4})}}, {}, {}, "line up as [2, 3] and [1, 4]"});
    cases.push_back({op, "BadAxis", {{"X", Random({2, 3})}, {"Y", Random({3})}}, {{"axis", 5}}, {}, "from axis 5"});
    cases.push_back({op, "MixedTypes", {{"X", Random({1})}, {"Y", Ints({1}, {1})}}, {}, {}, "Y is int32"});
  }
}

// The operands as [batch, batch, rows, columns], as stored.
struct MatmulShapes {
  Shape x;
  Shape y;
  Shape x_as;
  Shape y_as;
  Shape out;
};

OpCase Matmul(const char* op, const std::string& name, const MatmulShapes& shapes, Attributes attrs,
              bool transpose_x = false, bool transpose_y = false, double alpha = 1) {
  const Array x = Random(shapes.x_as, 1);
  const Array y = Random(shapes.y_as, 2);
  const int64_t depth = x.shape[transpose_x ? 2 : 3];
  Array out{{std::max(x.shape[0], y.shape[0]), std::max(x.shape[1], y.shape[1]), x.shape[transpose_x ? 3 : 2],
             y.shape[transpose_y ? 2 : 3]}};
  for (const Shape& at : out.Indices()) {
    for (int64_t k = 0; k < depth; ++k) {
      out[at] += alpha * x[{at[0], at[1], transpose_x ? k : at[2], transpose_x ? at[2] : k}] *
                 y[{at[0], at[1], transpose_y ? at[3] : k, transpose_y ? k : at[3]}];
    }
  }
  return {.op = op,
          .name = name,
          .inputs = {{"X", {shapes.x, x.values}}, {"Y", {shapes.y, y.values}}},
          .attrs = std::move(attrs),
          .want = {{"Out", {shapes.out, out.values}}},
          .flops = 2 * depth * out.shape.numel()};
}

void AddMatmul(OpCases& cases) {
  // Sizes on either side of every tile's height and width.
  for (const auto& [m, k, n] : std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                                                   {1, 201, 50},
                                                                   {5, 7, 8},
                                                                   {33, 7, 65},
                                                                   {10, 3, 24},
                                                                   {11, 64, 100},
                                                                   {230, 40, 17},
                                                                   {3, 0, 2},
                                                                   {0, 4, 3}}) {
    cases.push_back(
        Matmul("mul", fmt::format("{}x{}x{}", m, k, n), {{m, k}, {k, n}, {1, 1, m, k}, {1, 1, k, n}, {m, n}}, {}));
  }
  cases.push_back(Matmul("mul", "Flattens", {{2, 3, 4, 5}, {4, 5, 2, 3}, {1, 1, 6, 20}, {1, 1, 20, 6}, {2, 3, 2, 3}},
                         {{"x_num_col_dims", 2}, {"y_num_col_dims", 2}}));
  for (const int64_t form : {0, 1, 2, 3}) {
    const int64_t tx = form / 2;
    const int64_t ty = form % 2;
    const Shape x = tx != 0 ? Shape{3, 1, 9, 13} : Shape{3, 1, 13, 9};
    const Shape y = ty != 0 ? Shape{1, 4, 18, 9} : Shape{1, 4, 9, 18};
    cases.push_back(Matmul("matmul_v2", fmt::format("Broadcast{}{}", tx, ty), {x, y.Axes(1, 4), x, y, {3, 4, 13, 18}},
                           {{"trans_x", tx}, {"trans_y", ty}}, tx != 0, ty != 0));
    const Shape one_y = {1, 1, y[2], y[3]};
    cases.push_back(Matmul("matmul", fmt::format("Alpha{}{}", tx, ty), {x, y.Axes(2, 4), x, one_y, {3, 1, 13, 18}},
                           {{"transpose_X", tx}, {"transpose_Y", ty}, {"alpha", 0.5}}, tx != 0, ty != 0, 0.5));
  }
  cases.push_back(Matmul("matmul_v2", "Dot", {{5}, {5}, {1, 1, 1, 5}, {1, 1, 5, 1}, {}}, {}));
  cases.push_back(Matmul("matmul_v2", "VectorByBatch", {{5}, {2, 5, 3}, {1, 1, 1, 5}, {1, 2, 5, 3}, {2, 3}}, {}));
  cases.push_back({"mul", "ByHand", {{"X", {{1, 2}, {2, 3}}}, {"Y", {{2, 1}, {5, 7}}}}, {}, {{"Out", {{1, 1}, {31}}}}});
  cases.push_back(
      {"mul", "Mismatch", {{"X", Random({2, 3})}, {"Y", Random({4, 5})}}, {}, {}, "X has 3 columns but Y has 4 rows"});
  cases.push_back({"matmul_v2",
                   "BatchMismatch",
                   {{"X", Random({2, 1, 1})}, {"Y", Random({3, 1, 1})}},
                   {},
                   {},
                   "X is a batch of [2]"});
}

OpCase Mean(const char* op, const char* name, const Shape& shape, const Shape& kept, const Shape& out_shape,
            Attributes attrs, Release release = Release::k2_6) {
  const Array x = Random(shape, 0, -0.5, 1);
  Array out{kept};
  for (const Shape& at : x.Indices())
    out[at] += x[at] * static_cast<double>(kept.numel()) / static_cast<double>(shape.numel());
  return {.op = op,
          .name = name,
          .inputs = {{"X", x}},
          .attrs = std::move(attrs),
          .want = {{"Out", {out_shape, out.values}}},
          .release = release};
}

}  // namespace

OpCases MathCases() {
  const Array two = {{2}, {1, -2}};
  OpCases cases = {
      Mean("mean", "Scalar", {3, 5}, {1, 1}, {}, {}),
      Mean("mean", "VectorInPaddle1", {3, 5}, {1, 1}, {1}, {}, Release::k1_8),
      Mean("mean", "LongOnThreads", {100'003}, {1}, {}, {}),
      Mean("reduce_mean", "Alternating", {3, 4, 5, 9}, {1, 4, 1, 9}, {4, 9}, {{"dim", IntList{0, -2}}}),
      Mean("reduce_mean", "KeepsAxes", {3, 4, 5, 9}, {3, 1, 5, 1}, {3, 1, 5, 1},
           {{"dim", IntList{1, 3}}, {"keep_dim", 1}}),
      Mean("reduce_mean", "TallOnThreads", {4100, 19}, {1, 19}, {19}, {{"dim", IntList{0}}}),
      Mean("reduce_mean", "AxisOfOne", {3, 1}, {3, 1}, {3}, {{"dim", IntList{1}}}),
      Mean("reduce_mean", "AllBeatsDim", {3, 4}, {1, 1}, {}, {{"dim", IntList{0}}, {"reduce_all", 1}}),
      {"reduce_mean", "BadAxis", {{"X", two}}, {{"dim", IntList{1}}}, {}, "there is no axis 1"},
      {"scale", "BiasAfter", {{"X", two}}, {{"scale", 3.0}, {"bias", 1.0}}, {{"Out", {{2}, {4, -5}}}}},
      {"scale",
       "BiasBefore",
       {{"X", two}},
       {{"scale", 3.0}, {"bias", 1.0}, {"bias_after_scale", 0}},
       {{"Out", {{2}, {6, -3}}}}},
      {"scale",
       "TensorBeatsAttribute",
       {{"X", two}, {"ScaleTensor", {{1}, {2}}}},
       {{"scale", 3.0}},
       {{"Out", {{2}, {2, -4}}}}},
      {"scale", "Integers", {{"X", Ints({1}, {1})}}, {}, {}, "not supported on int32"},
  };
  AddElementwise(cases);
  AddMatmul(cases);
  return cases;
}

}  // namespace scull::core
