// How near the GPU's memory-bound kernels come to the bandwidth of a copy. Each op runs on tensors of 256 MiB that stay
// on the device, and its bytes are those of its operands, each counted once.
//
// usage: bandwidth_benchmark
#include <algorithm>
#include <cstdio>
#include <random>

#include "api/backend.h"
#include "framework/executor/executor.h"
#include "framework/program/resolve.h"
#include "platform/os/clock.h"

namespace scull::core {
namespace {

using Ints = std::vector<int64_t>;

struct Case {
  const char* label;
  OpDesc op;
};

void AddOperands(Scope& scope) {
  std::minstd_rand engine(1);
  std::vector<float> values(size_t{1} << 26);
  for (float& value : values) value = std::uniform_real_distribution<float>(0.1F, 0.9F)(engine);
  const std::map<std::string, Shape> shapes = {{"x", {65536, 1024}},
                                               {"y", {65536, 1024}},
                                               {"m1", {65536, 1024}},
                                               {"m2", {65536, 1024}},
                                               {"short", {524288, 128}},
                                               {"long", {2048, 32768}},
                                               {"row", {1024}},
                                               {"column", {65536}},
                                               {"image", {64, 128, 128, 64}},
                                               {"small", {64, 64, 64, 64}},
                                               {"channel", {64}},
                                               {"one", {1}},
                                               {"p1", {1}},
                                               {"p2", {1}},
                                               {"window", {64, 1, 3, 3}}};
  for (const auto& [name, shape] : shapes) scope.Set(name, {{.shape = shape}, values.data()});
  std::vector<int64_t> ids(65536);
  for (int64_t& id : ids) id = static_cast<int64_t>(engine() % 1024);
  scope.Set("labels", {{DataType::kInt64, {65536, 1}}, ids.data()});
  for (int64_t& id : ids) id = static_cast<int64_t>(engine() % 65536);
  scope.Set("ids", {{DataType::kInt64, {65536}}, ids.data()});
}

std::vector<Case> Cases() {
  const Arguments out = {{"Out", {"out"}}};
  const Arguments x = {{"X", {"x"}}};
  const std::string nhwc = "NHWC";
  return {
      {"copy", {"assign", x, out}},
      {"relu", {"relu", x, out}},
      {"gelu", {"gelu", x, out}},
      {"relu_grad", {"relu_grad", {{"Out", {"x"}}, {"Out@GRAD", {"y"}}}, {{"X@GRAD", {"out"}}}}},
      {"add", {"elementwise_add", {{"X", {"x"}}, {"Y", {"y"}}}, out}},
      {"add a bias", {"elementwise_add", {{"X", {"x"}}, {"Y", {"row"}}}, out}},
      {"dropout", {"dropout", x, {{"Out", {"out"}}, {"Mask", {"mask"}}}}},
      {"sum of rows", {"reduce_sum", x, out, {{"dim", Ints{1}}}}},
      {"sum of columns", {"reduce_sum", x, out, {{"dim", Ints{0}}}}},
      {"mean of all", {"mean", x, out}},
      {"arg_max", {"arg_max", x, out, {{"axis", int64_t{1}}}}},
      {"top_k, k = 1", {"top_k", x, {{"Out", {"out"}}, {"Indices", {"indices"}}}, {{"k", int64_t{1}}}}},
      {"softmax of 128", {"softmax", {{"X", {"short"}}}, out}},
      {"softmax of 1,024", {"softmax", x, out}},
      {"softmax of 32,768", {"softmax", {{"X", {"long"}}}, out}},
      {"softmax_grad", {"softmax_grad", {{"Out", {"x"}}, {"Out@GRAD", {"y"}}}, {{"X@GRAD", {"out"}}}}},
      {"cross-entropy",
       {"softmax_with_cross_entropy",
        {{"Logits", {"x"}}, {"Label", {"labels"}}},
        {{"Softmax", {"out"}}, {"Loss", {"loss"}}}}},
      {"layer_norm", {"layer_norm", {{"X", {"x"}}, {"Scale", {"row"}}, {"Bias", {"row"}}}, {{"Y", {"out"}}}}},
      {"layer_norm_grad, of X",
       {"layer_norm_grad",
        {{"X", {"x"}}, {"Scale", {"row"}}, {"Mean", {"column"}}, {"Variance", {"column"}}, {"Y@GRAD", {"y"}}},
        {{"X@GRAD", {"out"}}}}},
      {"batch_norm, inference",
       {"batch_norm",
        {{"X", {"image"}},
         {"Scale", {"channel"}},
         {"Bias", {"channel"}},
         {"Mean", {"channel"}},
         {"Variance", {"channel"}}},
        {{"Y", {"out"}}},
        {{"is_test", int64_t{1}}, {"data_layout", nhwc}}}},
      {"max pooling",
       {"pool2d",
        {{"X", {"image"}}},
        out,
        {{"pooling_type", std::string("max")}, {"ksize", Ints{2, 2}}, {"strides", Ints{2, 2}}, {"data_format", nhwc}}}},
      {"bilinear resizing",
       {"bilinear_interp_v2",
        {{"X", {"small"}}},
        out,
        {{"out_h", int64_t{128}}, {"out_w", int64_t{128}}, {"data_layout", nhwc}}}},
      {"depthwise 3 x 3",
       {"depthwise_conv2d",
        {{"Input", {"image"}}, {"Filter", {"window"}}},
        {{"Output", {"out"}}},
        {{"groups", int64_t{64}}, {"paddings", Ints{1, 1}}, {"data_format", nhwc}}}},
      {"transpose", {"transpose2", x, out, {{"axis", Ints{1, 0}}}}},
      {"concat", {"concat", {{"X", {"x", "y"}}}, out, {{"axis", int64_t{1}}}}},
      {"embedding", {"lookup_table_v2", {{"W", {"x"}}, {"Ids", {"ids"}}}, out}},
      {"embedding's gradient",
       {"lookup_table_v2_grad", {{"W", {"x"}}, {"Ids", {"ids"}}, {"Out@GRAD", {"y"}}}, {{"W@GRAD", {"out"}}}}},
      {"adamw",
       {"adamw",
        {{"Param", {"y"}},
         {"Grad", {"x"}},
         {"LearningRate", {"one"}},
         {"Moment1", {"m1"}},
         {"Moment2", {"m2"}},
         {"Beta1Pow", {"p1"}},
         {"Beta2Pow", {"p2"}}},
        {{"ParamOut", {"y"}},
         {"Moment1Out", {"m1"}},
         {"Moment2Out", {"m2"}},
         {"Beta1PowOut", {"p1"}},
         {"Beta2PowOut", {"p2"}}}}},
  };
}

// A step's own cost is shared among several repeats of the op.
double GigabytesASecond(const Backend& gpu, Scope& scope, const OpDesc& op) {
  constexpr int kRepeats = 10;
  auto program = std::make_shared<Program>(Program{.path = op.type, .blocks = {Block()}});
  program->blocks[0].ops.assign(kRepeats, op);
  std::vector<std::string> operands;
  for (const Arguments& arguments : {op.inputs, op.outputs}) {
    for (const auto& [slot, names] : arguments) {
      for (const std::string& name : names) program->blocks[0].vars[name].persistable = true;
      if (slot != "W" || op.type == "lookup_table_v2") operands.insert(operands.end(), names.begin(), names.end());
    }
  }
  ResolveOpsOrFail(*program, Release::k2_6, *gpu.registry);
  Executor executor(*gpu.registry, scope,
                    {.threads = 1, .passes = PassSet::Parse("plan_memory,replay_steps"), .device = gpu.device});
  std::vector<Tensor> results;
  std::vector<int64_t> times(15);
  for (int64_t& ns : times) {
    const int64_t start = SteadyNanoseconds();
    executor.Run({.program = program}, {}, results);
    ns = SteadyNanoseconds() - start;
  }
  std::ranges::sort(times);
  const int64_t median = times[times.size() / 2];
  size_t bytes = 0;
  for (const std::string& name : operands) bytes += scope.FindOrAdd(name).type().bytes();
  return static_cast<double>(kRepeats * bytes) / static_cast<double>(median);
}

}  // namespace
}  // namespace scull::core

int main() try {
  using namespace scull::core;
  const Backend gpu = GpuBackend(0);
  Scope scope;
  AddOperands(scope);
  double of_a_copy = 0;
  for (const auto& [label, op] : Cases()) {
    const double speed = GigabytesASecond(gpu, scope, op);
    if (of_a_copy == 0) of_a_copy = speed;
    std::printf("%-24s %5.0f GB/s %4.0f%%\n", label, speed, 100 * speed / of_a_copy);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
