// What the profiler costs for each scope, and the executor for each node.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <random>

#include "framework/executor/executor.h"
#include "framework/op/op_context.h"
#include "operators/builtin_ops.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/thread_log.h"
#include "report/events/events_report.h"
#include "scull/profiler.h"

namespace scull::core {
namespace {

constexpr int kDepth = 4;
constexpr int kNodes = 1000;

void ReportTimeForEach(benchmark::State& state, int items) {
  state.counters["each"] = {static_cast<double>(items),
                            benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

// The floor for any recorder.
void TwoClockReadsAndAStore(benchmark::State& state) {
  std::vector<std::array<uint64_t, 2>> records(4096);
  size_t next = 0;
  while (state.KeepRunning()) {
    for (int i = 0; i < kDepth; ++i) {
      const uint64_t begin = Ticks();
      records[next++ % 4096] = {begin, Ticks()};
      benchmark::ClobberMemory();
    }
  }
  ReportTimeForEach(state, kDepth);
}

void NestedScopes(benchmark::State& state) {
  const EventName name("scope");
  while (state.KeepRunning()) {
    const RecordEvent first(name);
    const RecordEvent second(name);
    const RecordEvent third(name);
    const RecordEvent fourth(name);
  }
  ReportTimeForEach(state, kDepth);
}

// Through the public interface, with the timeline being written.
void RecordedScopes(benchmark::State& state) {
  profiler::StartRecording({});
  NestedScopes(state);
  const OpenFile file = profiler::StopRecording(profiler::SortKey::kTotal).value().file;
  if (profiler::Timeline(file.Path()).totals().dropped() > 0)
    state.SkipWithError("events were dropped, which is cheaper");
}

enum class Topology { kChain, kFan, kRandom };

std::shared_ptr<const Program> EmptyNodes(Topology topology) {
  auto program = std::make_shared<Program>(Program{.blocks = {Block()}});
  std::mt19937 engine(1);
  for (int node = 0; node < kNodes; ++node) {
    OpDesc op{.type = "nothing", .outputs = {{"Out", {std::to_string(node)}}}};
    const auto reads = [&](uint64_t other) { op.inputs["X"].push_back(std::to_string(other)); };
    if (node > 0 && topology == Topology::kChain) reads(node - 1);
    for (int i = 0; node > 0 && topology == Topology::kRandom && i < 2; ++i) reads(engine() % node);
    if (node > 0 && topology == Topology::kFan) {
      for (int other = 0; other < (node + 1 < kNodes ? 1 : node); ++other) reads(other);
    }
    program->blocks[0].ops.push_back(op);
  }
  return program;
}

// Whole calls of Run on one thread. Left to itself the executor runs such a graph in order; kParallel makes it count
// down the edges as it would with workers.
void Dispatch(benchmark::State& state, Topology topology, Scheduling scheduling) {
  OpRegistry registry = BuiltinOps();
  registry.Add({.type = "nothing",
                .inputs = {{"X", kOptional | kList}},
                .outputs = {"Out"},
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, {1}, DataType::kFloat32); },
                .kernels = {{.run = [](const KernelContext& /*ctx*/) {}}}});
  Scope scope;
  Executor executor(registry, scope, {.threads = 1, .passes = PassSet::Parse("plan_memory"), .scheduling = scheduling});
  const Request request{.program = EmptyNodes(topology)};
  std::vector<Tensor> results;
  executor.Run(request, {}, results);
  while (state.KeepRunning()) executor.Run(request, {}, results);
  ReportTimeForEach(state, kNodes);
}

BENCHMARK(TwoClockReadsAndAStore)->UseRealTime();
BENCHMARK(RecordedScopes)->UseRealTime();
BENCHMARK(NestedScopes)->Name("ScopesWhenOff")->UseRealTime();
BENCHMARK_CAPTURE(Dispatch, chain_in_order, Topology::kChain, Scheduling::kInOrder);
BENCHMARK_CAPTURE(Dispatch, random_in_order, Topology::kRandom, Scheduling::kInOrder);
BENCHMARK_CAPTURE(Dispatch, chain_by_edges, Topology::kChain, Scheduling::kParallel);
BENCHMARK_CAPTURE(Dispatch, fan_by_edges, Topology::kFan, Scheduling::kParallel);
BENCHMARK_CAPTURE(Dispatch, random_by_edges, Topology::kRandom, Scheduling::kParallel);

}  // namespace
}  // namespace scull::core
