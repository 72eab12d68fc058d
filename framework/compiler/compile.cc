#include "framework/compiler/compile.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>

#include "framework/compiler/graph/gradients.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/graph/mark_dynamic.h"
#include "framework/compiler/invariants.h"
#include "framework/compiler/link_block.h"
#include "framework/compiler/passes/add_all_reduces.h"
#include "framework/op/sub_block.h"
#include "framework/runtime/state_backup.h"

namespace scull::core {
namespace {

// An allowance for a node with its attributes, its values and their edges.
constexpr size_t kTypicalNodeBytes = 4096;

void FindStates(CompiledGraph& compiled) {
  const Graph& graph = compiled.graph;
  std::map<std::pair<const Variable*, bool>, size_t> index_of;
  const auto use = [&](ValueId value, bool writes) {
    Variable* variable = graph.values[value].variable;
    if (variable == nullptr) return;
    const bool on_device = graph.values[value].on_device;
    const auto [entry, is_new] = index_of.try_emplace({variable, on_device}, compiled.states.size());
    if (is_new) compiled.states.push_back({variable, -1, writes ? -1 : value, -1, on_device});
    StateUse& state = compiled.states[entry->second];
    state.buffer = std::max(state.buffer, compiled.dependencies.buffer_of[value]);
    if (writes) state.final = value;
    compiled.writes_state |= writes;
  };
  for (const Node& node : graph.nodes) {
    node.ForEachInput([&](ValueId value) { use(value, false); });
    node.ForEachOutput([&](ValueId value) { use(value, true); });
  }
}

void SharePackedWeights(CompiledGraph& compiled) {
  std::map<std::pair<const Variable*, bool>, StateUse*> constants;
  for (StateUse& state : compiled.states) {
    if (state.final < 0) constants[{state.variable, state.on_device}] = &state;
  }
  std::vector<int> reads(compiled.graph.values.size());
  for (const Node& node : compiled.graph.nodes) node.ForEachRead([&](ValueId value) { ++reads[value]; });
  for (size_t index = 0; index < compiled.steps.size(); ++index) {
    const Node& node = compiled.graph.nodes[index];
    // Attributes that are read from tensors may change how weights are packed.
    if (compiled.steps[index].pack == nullptr || (node.is_dynamic && !node.tensor_attrs.empty())) continue;
    auto weights = std::make_unique<PackedWeights>();
    size_t bytes = 0;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.def->inputs[slot].Is(kWeight)) continue;
      for (const ValueId value : node.inputs[slot]) {
        weights->sources.push_back(compiled.graph.values[value].variable);
        bytes += compiled.graph.values[value].sample.bytes();
      }
    }
    const auto is_constant = [&](const Variable* source) { return constants.contains({source, node.on_device()}); };
    if (!std::ranges::all_of(weights->sources, is_constant)) continue;
    for (const Variable* source : weights->sources) {
      StateUse& state = *constants[{source, node.on_device()}];
      // A dynamic node may choose a kernel that does not pack.
      if (reads[state.initial] > 1 || node.is_dynamic || node.side != Side::kHost) continue;
      state.sole_reader = weights.get();
      weights->sole_sources.push_back(state.variable);
    }
    compiled.steps[index].shared_weights = std::move(weights);
    compiled.bytes += bytes;
  }
}

void ChooseKernels(CompiledGraph& compiled) {
  const std::vector<TensorType> types = compiled.graph.Samples();
  const NodePlan no_plan;
  for (const Node& node : compiled.graph.nodes) {
    const DataType dtype = OpContext(node, types.data(), no_plan).KernelDtype();
    const DeviceKind device = node.on_device() ? DeviceKind::kGpu : DeviceKind::kCpu;
    // Of a dynamic node's kernel, all that matters here is whether it has weights to pack.
    const Kernel* kernel = node.def->FindKernel(device, node.is_dynamic ? DataType::kFloat32 : dtype);
    if (kernel == nullptr && node.is_dynamic) kernel = &node.def->kernels.front();
    compiled.is_dynamic |= node.is_dynamic;
    CHECK(kernel != nullptr) << node.name;
    compiled.steps.push_back({.run = kernel->run,
                              .pack = kernel->pack,
                              .run_unpacked = kernel->run_unpacked,
                              .join = kernel->join,
                              .name = profiler::Intern(node.name, profiler::EventKind::kOp)});
  }
}

void IndexBuffers(CompiledGraph& compiled) {
  compiled.results.resize(compiled.request.fetches.size());
  for (int index = 0; index < std::ssize(compiled.dependencies.buffers); ++index) {
    const Buffer& buffer = compiled.dependencies.buffers[index];
    if (buffer.kind == ValueKind::kFeed) compiled.feed_buffers.push_back(index);
    if (buffer.kind == ValueKind::kResult) {
      compiled.results[compiled.graph.values[buffer.values[0]].position] = buffer.values[0];
    }
    if (buffer.kind != ValueKind::kTemporary) continue;
    for (const int user : buffer.users) compiled.steps[user].temporaries.push_back(index);
  }
}

void PlanBlocks(CompiledGraph& compiled, const OpRegistry& registry, Scope& scope, const PassSet& passes) {
  if (!compiled.is_dynamic) return;
  const std::vector<std::vector<int>> consumers = compiled.graph.Consumers();
  for (size_t index = 0; index < compiled.steps.size(); ++index) {
    const Node& node = compiled.graph.nodes[index];
    if (!RunsBlock(*node.def)) continue;
    compiled.steps[index].block = std::make_shared<BlockPlan>(compiled, node, consumers, registry, scope, passes);
  }
}

}  // namespace

uint64_t StampOf(const std::vector<const Variable*>& sources) {
  uint64_t stamp = 0;
  for (const Variable* source : sources) stamp += source->writes();
  return stamp;
}

bool CompiledGraph::FitsState() const {
  return std::ranges::all_of(states, [this](const StateUse& state) {
    return state.initial < 0 || state.variable->type() == graph.values[state.initial].sample;
  });
}

Graph BuildCheckedGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry,
                        Scope& scope, const PassSet& passes) {
  Graph graph = BuildGraph(request, feeds, registry, scope);
  if (passes.remove_dead_code) RemoveDeadCode(graph);
  RequireInputsPresent(graph);
  InferSamples(graph, feeds);
  return graph;
}

std::unique_ptr<CompiledGraph> Compile(const Request& request, std::span<const TensorView> feeds,
                                       const OpRegistry& registry, Scope& scope, const PassSet& passes,
                                       DeviceKind device, Replica* replica) {
  auto compiled = std::make_unique<CompiledGraph>();
  compiled->request = request;
  Graph& graph = compiled->graph = BuildCheckedGraph(request, feeds, registry, scope, passes);
  Stopwatch& stages = compiled->stages;
  compiled->gradients = FindGradients(graph);
  stages.EndLap("build_graph");
  if (replica != nullptr) {
    compiled->places = replica->place_count();
    stages.Run("add_all_reduces", [&] { AddAllReduces(graph, compiled->gradients, registry, *replica); });
  }
  if (passes.fuse_convolution) stages.Run("fuse_convolution", [&] { FuseConvolution(graph); });
  if (passes.fuse_matmul) stages.Run("fuse_matmul", [&] { FuseMatmul(graph); });
  Densify(graph, registry);
  AssignLayouts(graph, registry);
  stages.EndLap("assign_layouts");
  ProtectState(graph, registry);
  DeferUpdates(graph);
  MarkDynamic(graph);
  if (device == DeviceKind::kGpu) stages.Run("place_on_gpu", [&] { PlaceOnGpu(graph, registry); });

  compiled->dependencies = FindDependencies(graph);
  compiled->bytes = graph.nodes.size() * kTypicalNodeBytes;
  ChooseKernels(*compiled);
  IndexBuffers(*compiled);
  FindStates(*compiled);
  ChooseStateToBackUp(*compiled);
  SharePackedWeights(*compiled);
  stages.EndLap("order_and_kernels");
  if (passes.fold_constants && passes.plan_memory) {
    stages.Run("fold_constants", [&] { FindInvariants(*compiled); });
  }
  PlanBlocks(*compiled, registry, scope, passes);
  return compiled;
}

}  // namespace scull::core
