#include <cmath>
#include <functional>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

const std::map<std::string, std::function<double(double, double)>> kBinaryOps = {
    {"elementwise_add", std::plus()},
    {"elementwise_sub", std::minus()},
    {"elementwise_mul", std::multiplies()},
    {"elementwise_div", std::divides()},
    {"elementwise_max", [](double x, double y) { return std::max(x, y); }},
    {"elementwise_min", [](double x, double y) { return std::min(x, y); }},
};

// `x_as` and `y_as` are the operands' shapes with the 1s that line them up.
OpCase Binary(const std::string& op, const char* name, const Shape& x_shape, const Shape& y_shape, int64_t axis,
              const Shape& x_as, const Shape& y_as) {
  const Array x = Random(x_shape, 1);
  const Array y = op == "elementwise_div" ? Random(y_shape, 2, 2, 4) : Random(y_shape, 2);
  Shape shape = x_as;
  for (int i = 0; i < shape.rank(); ++i) shape[i] = x_as[i] == 1 ? y_as[i] : x_as[i];
  Array out{shape};
  const Array x_aligned{x_as, x.values};
  const Array y_aligned{y_as, y.values};
  for (const Shape& at : out.Indices()) out[at] = kBinaryOps.at(op)(x_aligned[at], y_aligned[at]);
  const bool has_kinks = op == "elementwise_max" || op == "elementwise_min";
  return {.op = op,
          .name = name,
          .inputs = {{"X", x}, {"Y", y}},
          .attrs = {{"axis", axis}},
          .want = {{"Out", out}},
          .smooth = !has_kinks};
}

void AddElementwise(OpCases& cases) {
  for (const auto& [op, function] : kBinaryOps) {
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
                                                                   {7, 5, 16},
                                                                   {9, 5, 16},
                                                                   {14, 5, 3},
                                                                   {15, 5, 40},
                                                                   {19, 77, 1},
                                                                   {10, 40, 2},
                                                                   {9, 260, 290},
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

// What Paddle traps on, refuses, or leaves to the order of its loops.
void AddEdges(OpCases& cases) {
  const Array lowest = Ints({2}, {INT32_MIN, 6});
  const Array minus_one = Ints({1}, {-1});
  const Array with_nan = {{3}, {1, NAN, 2}};
  const auto int64s = [](const Shape& shape, std::vector<double> values) {
    return Ints(shape, std::move(values), DataType::kInt64);
  };
  Array maxima{{3, 1, 1100}, std::vector<double>(3300, -1)};
  const Array wide = Random({3, 40, 1100});
  for (const Shape& at : wide.Indices()) maxima[at] = std::max(maxima[at], wide[at]);
  OpCases edges = {
      {"elementwise_div", "Wraps", {{"X", lowest}, {"Y", minus_one}}, {}, {{"Out", Ints({2}, {INT32_MIN, -6})}}},
      {"elementwise_floordiv", "Wraps", {{"X", lowest}, {"Y", minus_one}}, {}, {{"Out", Ints({2}, {INT32_MIN, -6})}}},
      {"elementwise_mod", "Wraps", {{"X", lowest}, {"Y", minus_one}}, {}, {{"Out", Ints({2}, {0, 0})}}},
      {"elementwise_max",
       "KeepsNaN",
       {{"X", with_nan}, {"Y", {{3}, {NAN, 0, 0}}}},
       {},
       {{"Out", {{3}, {NAN, NAN, 2}}}}},
      {"elementwise_add_grad",
       "WithoutX",
       {{"Y", Random({2})}, {"Out@GRAD", {{2, 2}, {1, 2, 3, 4}}}},
       {},
       {{"X@GRAD", {{2, 2}, {1, 2, 3, 4}}}, {"Y@GRAD", {{2}, {4, 6}}}}},
      {"less_than",
       "EitherLayout",
       {{"X", {{1, 2, 1, 2}, {1, 2, 3, 0}}}, {"Y", {{2}, {2, 1}}}},
       {},
       {{"Out", Ints({1, 2, 1, 2}, {1, 0, 0, 1}, DataType::kBool)}}},
      {"cast",
       "OutOfRange",
       {{"X", {{2}, {NAN, 1e20}}}},
       {{"out_dtype", 2}},
       {{"Out", Ints({2}, {INT32_MIN, INT32_MIN})}}},
      {"clip", "WideBoundsOnIntegers", {{"X", lowest}}, {{"min", -3e38}, {"max", 3e38}}, {{"Out", lowest}}},
      {"sum", "SkipsEmptyInputs", {{"X", Random({0})}, {"X", with_nan}}, {}, {{"Out", with_nan}}},
      {"reduce_max", "KeepsNaN", {{"X", with_nan}}, {}, {{"Out", {{}, {NAN}}}}},
      {"reduce_max", "OnThreads", {{"X", wide}}, {{"dim", IntList{1}}, {"keep_dim", 1}}, {{"Out", maxima}}},
      {"argsort",
       "IsStable",
       {{"X", {{4}, {0, 1, -0.0, 1}}}},
       {{"descending", 1}},
       {{"Indices", int64s({4}, {1, 3, 0, 2})}}},
      {"top_k_v2", "TakesNone", {{"X", with_nan}}, {{"k", 0}}, {{"Indices", int64s({0}, {})}}},
      {"einsum",
       "ImplicitOutput",
       {{"Operands", {{1, 2}, {1, 2}}}, {"Operands", {{2, 2}, {1, 2, 3, 4}}}},
       {{"equation", "kj, ji"}},
       {{"Out", {{2, 1}, {7, 10}}}}},
      {"einsum",
       "BroadcastsTheEllipsis",
       {{"Operands", {{2, 1, 2}, {1, 2, 3, 4}}}, {"Operands", {{2, 2}, {1, 0, 0, 2}}}},
       {{"equation", "...i,...i->..."}},
       {{"Out", {{2, 2}, {1, 4, 3, 8}}}}},
  };
  for (OpCase& edge : edges) edge.smooth = false;
  cases.insert(cases.end(), edges.begin(), edges.end());
}

void AddMathRefusals(OpCases& cases) {
  const Array two = Random({2});
  const Array three = Random({3});
  const Array empty = Random({0, 2});
  const Array zero = Ints({1}, {0});
  const auto refuse = [&](const char* op, const char* name, std::multimap<std::string, Array> inputs, Attributes attrs,
                          const char* error) {
    cases.push_back({op, name, std::move(inputs), std::move(attrs), {}, error});
  };
  for (const char* op : {"elementwise_div", "elementwise_mod", "elementwise_floordiv"})
    refuse(op, "ByZero", {{"X", zero}, {"Y", zero}}, {}, "Y holds a 0");
  refuse("bitwise_and", "Floats", {{"X", two}, {"Y", two}}, {}, "does not take float32");
  refuse("where", "NotBool", {{"Condition", two}, {"X", two}, {"Y", two}}, {}, "it must be bool");
  refuse("where", "Mismatch", {{"Condition", Ints({1}, {1}, DataType::kBool)}, {"X", two}, {"Y", two}}, {},
         "Condition has the shape [1]");
  refuse("cast", "ToBfloat16", {{"X", two}}, {{"out_dtype", 22}}, "Paddle's type 22");
  refuse("scale", "ManyScales", {{"X", two}, {"ScaleTensor", two}}, {}, "ScaleTensor has 2 elements");
  refuse("clip", "CrossedBounds", {{"X", two}}, {{"min", 2.0}, {"max", 1.0}}, "min is 2 and max is 1");
  refuse("clip_by_norm", "NoNorm", {{"X", two}}, {}, "it must be positive");
  refuse("sum", "Mismatch", {{"X", two}, {"X", three}}, {}, "the shapes [2] and [3]");
  refuse("reduce_max", "Empty", {{"X", empty}}, {}, "an empty axis has no extreme");
  refuse("reduce_mean", "NoIntegers", {{"X", Ints({0}, {})}}, {}, "integers have no NaN");
  refuse("cumsum", "BadAxis", {{"X", two}}, {{"axis", 1}}, "there is no axis 1");
  refuse("arg_max", "Empty", {{"X", empty}}, {}, "an empty axis has no extreme");
  refuse("arg_max", "FloatResult", {{"X", two}}, {{"dtype", 5}}, "it must be int32 or int64");
  refuse("top_k", "TooMany", {{"X", two}}, {{"k", 3}}, "k is 3 but the axis has 2");
  refuse(
      "accuracy", "TooFewLabels",
      {{"Out", two}, {"Indices", Ints({2, 1}, {0, 1}, DataType::kInt64)}, {"Label", Ints({1}, {0}, DataType::kInt64)}},
      {}, "Label has 1 elements");
  refuse("shard_index", "TooLarge", {{"X", Ints({1, 1}, {4})}}, {{"index_num", 4}, {"nshards", 2}}, "X holds 4");
  refuse("shard_index", "NoShards", {{"X", zero}}, {{"index_num", 4}}, "shard 0 of 0");
  refuse("tril_indices", "Negative", {}, {{"rows", -1}, {"cols", 2}, {"dtype", 3}}, "is -1 by 2");
  refuse("spectral_norm", "ShortU", {{"Weight", Random({3, 2})}, {"U", two}, {"V", two}}, {}, "U has 2 elements");
  refuse("lu_solve", "NoSuchRow", {{"B", Random({2, 1})}, {"Lu", Random({2, 2})}, {"Pivots", Ints({2}, {1, 3})}}, {},
         "Pivots holds 3");
  refuse("warprnnt", "TooManyLabels",
         {{"input", Random({1, 2, 2, 3})},
          {"label", Ints({1, 1}, {1})},
          {"input_lengths", Ints({1}, {2})},
          {"label_lengths", Ints({1}, {2})}},
         {}, "2 frames and 2 labels");
  refuse("yolov3_loss", "BoxInPixels",
         {{"X", Random({1, 6, 2, 2})}, {"GTBox", Array{{1, 1, 4}, {20, 30, 8, 8}}}, {"GTLabel", Ints({1, 1}, {0})}},
         {{"anchors", std::vector<int64_t>{8, 8}}, {"anchor_mask", std::vector<int64_t>{0}}, {"class_num", 1}},
         "in fractions of the image");
  refuse("einsum", "BadTerm", {{"Operands", two}}, {{"equation", "i.->i"}}, "it must be letters");
  refuse("einsum", "UnknownOutput", {{"Operands", two}}, {{"equation", "i->j"}}, "output has 'j'");
  refuse("einsum", "WrongRank", {{"Operands", two}}, {{"equation", "ij->i"}},
         "has 1 dimensions but the equation names 2");
  refuse("einsum", "WrongCount", {{"Operands", two}}, {{"equation", "i,i->"}}, "the equation has 2 operands");
  refuse("einsum", "Mismatch", {{"Operands", two}, {"Operands", three}}, {{"equation", "i,i->"}}, "has size 3");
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
  };
  AddEdges(cases);
  AddMathRefusals(cases);
  AddElementwise(cases);
  AddMatmul(cases);
  return cases;
}

}  // namespace scull::core
