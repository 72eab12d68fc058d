// The GPU's kernels against the CPU's, at sizes that the op tables are too small for: across warps, blocks and tiles,
// with and without whole quads.
#include <cmath>
#include <numeric>

#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using IntList = std::vector<int64_t>;
using Inputs = std::map<std::string, Array>;
using Names = std::vector<std::string>;

Array Whole(const Shape& shape, int64_t end, DataType dtype = DataType::kInt64) {
  Array array = Random(shape, 5, 0, static_cast<double>(end));
  for (double& value : array.values) value = std::floor(value);
  array.dtype = dtype;
  return array;
}

// Few levels, so that there are ties.
Array Coarse(const Shape& shape) { return Whole(shape, 7, DataType::kFloat32); }

class GpuKernels : public OnEitherGpu {
 protected:
  std::vector<Array> OnGpu(TestProgram& program, const Names& fetches,
                           Precision precision = Precision::kFloat32) const {
    Executor executor(*gpu_.registry, program.scope, {.threads = 1, .device = gpu_.device, .precision = precision});
    return program.Run(executor, fetches, Builtins());
  }

  // The op gives `outputs`. Its gradient op, if `of` names any inputs, gets the first output's shape of random numbers.
  void Compare(const std::string& type, const Inputs& inputs, Names outputs, const Attributes& attrs = {},
               const Names& of = {}) const {
    SCOPED_TRACE(fmt::format("{} of {}", type, inputs.rbegin()->second.shape));
    const auto arguments = [](const Names& names) {
      Arguments slots;
      for (const std::string& name : names) slots[name] = {name};
      return slots;
    };
    TestProgram forward;
    TestProgram program;
    Names known;
    for (const auto& [slot, value] : inputs) {
      for (TestProgram* each : {&forward, &program}) each->Feed(slot, value);
      known.push_back(slot);
    }
    for (TestProgram* each : {&forward, &program}) each->Op(type, arguments(known), arguments(outputs), attrs);
    if (!of.empty()) {
      const OpDef& gradient = Builtins().Get(Builtins().Get(type).gradient);
      program.Feed(outputs[0] + "@GRAD", Random(forward.Run({outputs[0]})[0].shape, 9));
      known.insert(known.end(), outputs.begin(), outputs.end());
      known.push_back(outputs[0] + "@GRAD");
      std::erase_if(known, [&](const std::string& slot) { return gradient.InputSlot(slot) < 0; });
      Names wanted;
      for (const std::string& input : of) outputs.push_back(wanted.emplace_back(input + "@GRAD"));
      program.Op(gradient.type, arguments(known), arguments(wanted), attrs);
    }
    const std::vector<Array> expected = program.Run(outputs);
    const std::vector<Array> got = OnGpu(program, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(Agrees(got[i], expected[i], 1e-4)) << outputs[i];
  }
};
SCULL_ON_EITHER_GPU(GpuKernels);

const std::vector<Shape>& LineShapes() {
  static const std::vector<Shape> kShapes = {{70, 10, 1},  {9, 300, 1}, {3, 1500, 1},
                                             {2, 9001, 1}, {3, 50, 5},  {2, 700, 37}};
  return kShapes;
}

TEST_P(GpuKernels, WorkAlongLines) {
  const Attributes middle = {{"axis", int64_t{1}}};
  for (const Shape& shape : LineShapes()) {
    const Array x = Random(shape, 0, -4, 4);
    for (const char* type : {"softmax", "log_softmax"}) Compare(type, {{"X", x}}, {"Out"}, middle, {"X"});
    Compare("softmax_with_cross_entropy", {{"Logits", x}, {"Label", Whole({shape[0], 1, shape[2]}, shape[1])}},
            {"Loss", "Softmax"}, middle, {"Logits"});
    const Shape row = {shape[1] * shape[2]};
    Compare("layer_norm", {{"X", x}, {"Scale", Random(row, 1)}, {"Bias", Random(row, 2)}}, {"Y", "Mean", "Variance"},
            {}, {"X", "Scale", "Bias"});
  }
}

TEST_P(GpuKernels, Reduce) {
  for (const Shape& shape : LineShapes()) {
    for (const IntList& axes : {IntList{1}, IntList{0, 2}, IntList{0, 1, 2}}) {
      for (const char* type : {"reduce_mean", "reduce_max", "reduce_min"})
        Compare(type, {{"X", Coarse(shape)}}, {"Out"}, {{"dim", axes}}, {"X"});
    }
  }
}

TEST_P(GpuKernels, Rank) {
  for (const Shape& shape : LineShapes()) {
    for (const char* type : {"arg_max", "arg_min"})
      Compare(type, {{"X", Coarse(shape)}}, {"Out"}, {{"axis", int64_t{1}}});
    for (const int64_t k : {int64_t{3}, std::min<int64_t>(shape[1], 40)}) {
      Compare("top_k_v2", {{"X", Coarse(shape)}}, {"Out", "Indices"},
              {{"axis", int64_t{1}}, {"k", k}, {"largest", k % 2}});
    }
  }
  Compare("accuracy", {{"Out", Random({9000, 2})}, {"Indices", Whole({9000, 2}, 5)}, {"Label", Whole({9000, 1}, 5)}},
          {"Accuracy", "Correct"});
}

TEST_P(GpuKernels, SumRowsByTheirIds) {
  for (const int64_t rows : {1, 3, 5000}) {
    Compare("lookup_table_v2", {{"W", Random({rows, 12})}, {"Ids", Whole({2100}, rows)}}, {"Out"}, {}, {"W"});
    Compare("gather", {{"X", Random({2, rows, 3})}, {"Index", Whole({1100}, rows)}}, {"Out"}, {{"axis", int64_t{1}}},
            {"X"});
  }
  Compare("grid_sampler", {{"X", Random({2, 3, 5, 6})}, {"Grid", Random({2, 20, 20, 2}, 1)}}, {"Output"}, {},
          {"X", "Grid"});
}

TEST_P(GpuKernels, Broadcast) {
  for (const int64_t last : {7, 8}) {
    for (const Shape& y : {Shape{3, 50, last}, Shape{last}, Shape{50, 1}, Shape{3, 1, last}, Shape{1}}) {
      for (const char* type : {"elementwise_sub", "elementwise_div", "elementwise_max"})
        Compare(type, {{"X", Random({3, 50, last})}, {"Y", Random(y, 1, 0.5, 2)}}, {"Out"}, {}, {"X", "Y"});
    }
  }
}

TEST_P(GpuKernels, Transpose) {
  for (const Shape& shape : {Shape{3, 70, 130}, Shape{64, 2, 64}, Shape{5, 300, 4}}) {
    for (const IntList& order : {IntList{0, 2, 1}, IntList{2, 1, 0}, IntList{1, 0, 2}})
      Compare("transpose2", {{"X", Random(shape)}}, {"Out"}, {{"axis", order}});
  }
}

TEST_P(GpuKernels, WorkOnImages) {
  for (const int64_t channels : {3, 8, 72}) {
    const Array x = Random({3, channels, 17, 19});
    for (const char* kind : {"max", "avg"}) {
      Compare("pool2d", {{"X", Coarse(x.shape)}}, {"Out"},
              {{"pooling_type", std::string(kind)},
               {"ksize", IntList{3, 3}},
               {"strides", IntList{2, 2}},
               {"paddings", IntList{1, 1}}},
              {"X"});
    }
    for (const char* type : {"nearest_interp_v2", "bilinear_interp_v2", "bicubic_interp_v2"})
      Compare(type, {{"X", x}}, {"Out"}, {{"out_h", int64_t{23}}, {"out_w", int64_t{9}}}, {"X"});
    const Array by_channel = Random({channels}, 1, 0.5, 2);
    Compare("batch_norm",
            {{"X", x}, {"Scale", by_channel}, {"Bias", by_channel}, {"Mean", by_channel}, {"Variance", by_channel}},
            {"Y", "MeanOut", "VarianceOut", "SavedMean", "SavedVariance"}, {}, {"X", "Scale", "Bias"});
    for (const int64_t groups : {int64_t{1}, channels}) {
      for (const int64_t side : {1, 3}) {
        Compare("conv2d", {{"Input", x}, {"Filter", Random({channels, channels / groups, side, side}, 2)}}, {"Output"},
                {{"groups", groups}, {"paddings", IntList{side / 2, 0}}}, {"Input", "Filter"});
      }
    }
  }
}

TEST_P(GpuKernels, ResizeByTheMethodThatTheAttributeNames) {
  for (const char* type : {"nearest_interp_v2", "bilinear_interp_v2", "bicubic_interp_v2"}) {
    for (const std::string method : {"nearest", "bilinear", "bicubic"}) {
      Compare(type, {{"X", Random({2, 4, 5, 6})}}, {"Out"},
              {{"interp_method", method}, {"out_h", int64_t{11}}, {"out_w", int64_t{9}}}, {"X"});
    }
  }
}

TEST_P(GpuKernels, PassANanThroughAFusedRelu) {
  TestProgram program;
  Array x = Random({64, 64});
  x.values[0] = std::nan("");
  program.Feed("x", x).State("w", Random({64, 64}, 1)).State("b", Random({64}, 2));
  program.Op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"product"}}});
  program.Op("elementwise_add", {{"X", {"product"}}, {"Y", {"b"}}}, {{"Out", {"sum"}}});
  program.Op("relu", {{"X", {"sum"}}}, {{"Out", {"out"}}});
  const auto nans = [](const Array& out) {
    return std::ranges::count_if(out.values, [](double v) { return std::isnan(v); });
  };
  for (const Precision precision : {Precision::kFloat32, Precision::kTf32})
    EXPECT_EQ(nans(OnGpu(program, {"out"}, precision)[0]), nans(program.Run({"out"})[0]));
}

TEST_P(GpuKernels, PassANanThroughMaximaWhereverItLies) {
  for (int place = 0; place < 4; ++place) {
    Array x = Random({4, 1});
    x.values[place] = std::nan("");
    TestProgram program;
    program.Feed("image", {{1, 1, 2, 2}, x.values}).Feed("x", x);
    program.Op("lod_reset", {{"X", {"x"}}}, {{"Out", {"rows"}}}, {{"target_lod", IntList{0, 4}}});
    program.Op("pool2d", {{"X", {"image"}}}, {{"Out", {"a"}}},
               {{"pooling_type", std::string("max")}, {"ksize", IntList{2, 2}}});
    program.Op("sequence_pool", {{"X", {"rows"}}}, {{"Out", {"b"}}}, {{"pooltype", std::string("MAX")}});
    for (const std::vector<Array>& results : {OnGpu(program, {"a", "b"}), program.Run({"a", "b"})})
      EXPECT_TRUE(std::isnan(results[0].values[0]) && std::isnan(results[1].values[0])) << place;
  }
}

TEST_P(GpuKernels, RoundLargeProductsToBfloat16OnlyIfAsked) {
  TestProgram program;
  program.Feed("x", Random({1024, 9}))
      .Feed("y", Random({9, 1024}, 1))
      .Op("mul", {{"X", {"x"}}, {"Y", {"y"}}}, {{"Out", {"out"}}});
  const Array exact = program.Run({"out"})[0];
  const Array rounded = OnGpu(program, {"out"}, Precision::kBfloat16)[0];
  EXPECT_TRUE(Agrees(rounded, exact, 1e-2));
  EXPECT_FALSE(Agrees(rounded, exact, 1e-3));
  EXPECT_TRUE(Agrees(OnGpu(program, {"out"})[0], exact, 1e-5));
}

// More parameters than one launch takes, of one block and of several.
TEST_P(GpuKernels, UpdateManyParameters) {
  std::array<TestProgram, 2> programs;
  Names state;
  for (TestProgram& program : programs) {
    state.clear();
    program.State("rate", {{1}, {0.1}});
    for (int i = 0; i < 130; ++i) {
      const Shape shape = {i % 40 == 0 ? 3001 : i + 1};
      Arguments inputs = {{"Grad", {fmt::format("g{}", i)}}, {"LearningRate", {"rate"}}};
      Arguments outputs;
      program.Feed(inputs["Grad"][0], Random(shape, i));
      for (const std::string slot : {"Param", "Moment1", "Moment2", "Beta1Pow", "Beta2Pow"}) {
        inputs[slot] = outputs[slot + "Out"] = {state.emplace_back(fmt::format("{}.{}", slot, i))};
        program.State(state.back(), Random(slot.ends_with("Pow") ? Shape{1} : shape, i, 0.1, 0.9));
      }
      program.Op("adamw", inputs, outputs, {{"with_decay", int64_t{1}}});
    }
  }
  for (int step = 0; step < 2; ++step) programs[0].Run({}), OnGpu(programs[1], {});
  for (const std::string& name : state)
    ASSERT_TRUE(Agrees(Array::From(programs[1].scope.Get(name)), Array::From(programs[0].scope.Get(name)), 1e-5))
        << name;
}

TEST_P(GpuKernels, DropTheRightShareAndOthersInEachStep) {
  constexpr int64_t kCount = 40'001;
  const Attributes attrs = {{"dropout_prob", 0.25}, {"dropout_implementation", std::string("upscale_in_train")}};
  TestProgram program;
  program.Feed("x", {{kCount}, std::vector<double>(kCount, 3)});
  program.Op("dropout", {{"X", {"x"}}}, {{"Out", {"out"}}, {"Mask", {"mask"}}}, attrs);
  program.Op("dropout_grad", {{"Out@GRAD", {"x"}}, {"Mask", {"mask"}}}, {{"X@GRAD", {"back"}}}, attrs);
  Executor executor(*gpu_.registry, program.scope, {.threads = 1, .device = gpu_.device});
  const auto step = [&] { return program.Run(executor, {"out", "mask", "back"}, Builtins()); };
  const Tensor engine = program.scope.Get(kRandomEngineName);
  const std::vector<double> first = step()[1].values;
  std::vector<double> last = first;
  for (int later = 0; later < 4; ++later) {  // Most of these are replayed.
    const std::vector<Array> results = step();
    const std::vector<double>& mask = results[1].values;
    const auto both_kept = [&](const double* other) {
      return std::inner_product(mask.begin() + 1, mask.end(), other, 0.0) / kCount;
    };
    // The bounds are six standard deviations.
    EXPECT_NEAR(both_kept(&mask[1]), 0.75, 0.013);
    EXPECT_NEAR(both_kept(mask.data()), 0.75 * 0.75, 0.019) << "with its neighbour";
    EXPECT_NEAR(both_kept(&last[1]), 0.75 * 0.75, 0.015) << "with the last step";
    Array expected{{kCount}};
    std::ranges::transform(mask, expected.values.begin(), [](double kept) { return 4 * kept; });
    EXPECT_TRUE(Agrees(results[0], expected, 1e-6) && Agrees(results[2], expected, 1e-6));
    last = mask;
  }
  program.scope.Set(kRandomEngineName, engine.view());
  EXPECT_TRUE(step()[1].values == first);
}

}  // namespace
}  // namespace scull::core
