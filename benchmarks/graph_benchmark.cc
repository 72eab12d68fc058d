// How the executor copes with the shape of a graph: with two short branches, a long chain, and very many ops.
//
// usage: graph_benchmark branches   prints the microseconds of a step on one thread and on two
//        graph_benchmark chain      prints those of 2,000 tiny ops on one, two, four and eight
//        graph_benchmark OPS        prints the milliseconds of the first step and of a steady one, and the peak KiB
#include <sys/resource.h>

#include <cstdio>
#include <deque>
#include <random>

#include "framework/executor/executor.h"
#include "framework/op/op_context.h"
#include "operators/builtin_ops.h"
#include "platform/os/clock.h"

namespace scull::core {
namespace {

double MedianNs(std::vector<int64_t> times) {
  std::ranges::sort(times);
  return static_cast<double>(times[times.size() / 2]);
}

int64_t TimeStep(Executor& executor, const Request& request, std::span<const TensorView> feeds,
                 std::vector<Tensor>& results) {
  const int64_t start = SteadyNanoseconds();
  executor.Run(request, feeds, results);
  return SteadyNanoseconds() - start;
}

void Spin(const KernelContext& /*ctx*/) {
  for (const int64_t end = SteadyNanoseconds() + 5000; SteadyNanoseconds() < end;) {
  }
}

void TimeBranches() {
  OpRegistry registry = BuiltinOps();
  registry.Add({.type = "spin",
                .outputs = {"Out"},
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, {1}, DataType::kFloat32); },
                .flops = [](const OpContext& /*ctx*/) { return int64_t{300'000}; },  // What a core does in that time.
                .kernels = {{.run = Spin}}});
  auto program = std::make_shared<Program>(Program{.blocks = {Block()}});
  for (const char* out : {"a", "b"}) program->blocks[0].ops.push_back({.type = "spin", .outputs = {{"Out", {out}}}});
  const Request request{.program = program};
  for (const int threads : {1, 2}) {
    Scope scope;
    Executor executor(registry, scope, {.threads = threads, .passes = PassSet::Parse("plan_memory")});
    std::vector<Tensor> results;
    std::vector<int64_t> times(50'000);
    for (int64_t& ns : times) ns = TimeStep(executor, request, {}, results);
    std::printf("%.3f ", MedianNs(times) / 1e3);
  }
}

// Each op needs the one before, so more threads can only do harm.
void TimeChain() {
  const TensorType row{.shape = {64}};
  const std::vector<float> values(row.shape.numel(), 0.5F);
  auto program = std::make_shared<Program>(Program{.blocks = {Block()}});
  Block& block = program->blocks[0];
  block.vars["x"] = {.is_feed = true, .dtype = row.dtype, .shape = row.shape};
  std::string latest = "x";
  for (int link = 0; link < 2000; ++link) {
    const std::string before = std::exchange(latest, "t" + std::to_string(link));
    block.ops.push_back({link % 2 == 0 ? "tanh" : "scale", {{"X", {before}}}, {{"Out", {latest}}}});
  }
  const OpRegistry registry = BuiltinOps();
  const Request request{program, {"x"}, {latest}};
  const std::array feeds = {TensorView{row, values.data()}};
  Scope scope;
  std::deque<Executor> executors;
  for (const int threads : {1, 2, 4, 8}) executors.emplace_back(registry, scope, ExecutorOptions{.threads = threads});
  std::vector<std::vector<int64_t>> times(executors.size());
  std::vector<Tensor> results;
  for (size_t step = 0; step < 20'000; ++step) {
    const size_t turn = step / 100 % executors.size();
    times[turn].push_back(TimeStep(executors[turn], request, feeds, results));
  }
  for (const std::vector<int64_t>& each : times) std::printf("%.1f ", MedianNs(each) / 1e3);
}

// Eight strands of layers, each adding in another's latest value, with a weight for every layer.
void TimeManyOps(int ops) {
  constexpr int kStrands = 8;
  const TensorType matrix{.shape = {16, 16}};
  const std::vector<float> values(matrix.shape.numel(), 0.03F);
  Scope scope;
  auto program = std::make_shared<Program>(Program{.blocks = {Block()}});
  Block& block = program->blocks[0];
  block.vars["x"] = {.is_feed = true, .dtype = matrix.dtype, .shape = matrix.shape};
  std::vector<std::string> latest(kStrands, "x");
  std::mt19937 engine(1);
  for (int layer = 0; layer < ops / 4; ++layer) {
    const std::string name = std::to_string(layer);
    std::string& own = latest[layer % kStrands];
    block.vars["w" + name] = {.persistable = true, .dtype = matrix.dtype, .shape = matrix.shape};
    scope.Set("w" + name, {matrix, values.data()});
    block.ops.push_back({"matmul_v2", {{"X", {own}}, {"Y", {"w" + name}}}, {{"Out", {"p" + name}}}});
    block.ops.push_back(
        {"elementwise_add", {{"X", {"p" + name}}, {"Y", {latest[engine() % kStrands]}}}, {{"Out", {"s" + name}}}});
    block.ops.push_back({"relu", {{"X", {"s" + name}}}, {{"Out", {"r" + name}}}});
    own = "t" + name;
    block.ops.push_back({"tanh", {{"X", {"r" + name}}}, {{"Out", {own}}}});
  }
  const OpRegistry registry = BuiltinOps();
  Executor executor(registry, scope);
  const Request request{program, {"x"}, latest};
  const std::array feeds = {TensorView{matrix, values.data()}};
  std::vector<Tensor> results;
  const int64_t first = TimeStep(executor, request, feeds, results);
  std::vector<int64_t> times(31);
  for (int64_t& ns : times) ns = TimeStep(executor, request, feeds, results);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%.3f %.3f %ld", static_cast<double>(first) / 1e6, MedianNs(times) / 1e6, usage.ru_maxrss);
}

}  // namespace
}  // namespace scull::core

int main(int argc, char** argv) try {
  scull::core::Require(argc == 2, "usage: graph_benchmark branches|chain|OPS");
  const std::string what = argv[1];
  if (what == "branches") {
    scull::core::TimeBranches();
  } else {
    what == "chain" ? scull::core::TimeChain() : scull::core::TimeManyOps(std::stoi(what));
  }
  std::printf("\n");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
