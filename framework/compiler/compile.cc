#include "framework/compiler/compile.h"

#include <glog/logging.h>

#include "framework/compiler/graph/build_graph.h"
#include "framework/compiler/graph/infer_types.h"

namespace scull::core {
namespace {

void ChooseKernels(PlanTemplate& common, const std::vector<TensorType>& samples) {
  const ShapePlan no_plan;
  for (Call& call : common.calls) {
    // Of a dynamic call's kernel, all that matters here is whether it has weights to pack.
    const DeviceKind device = call.on_device() ? DeviceKind::kGpu : DeviceKind::kCpu;
    call.kernel = call.is_dynamic ? call.def->FindKernel(device, DataType::kFloat32)
                                  : OpContext(call, samples.data(), no_plan).FindKernel(device);
    if (call.kernel == nullptr && call.is_dynamic) call.kernel = &call.def->kernels.front();
    CHECK(call.kernel != nullptr) << call.def->type;
  }
}

}  // namespace

Graph BuildCheckedGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry,
                        Scope& scope, const PassSet& passes) {
  Graph graph = BuildGraph(request, feeds, registry, scope);
  if (passes.remove_dead_code) RemoveDeadCode(graph);
  RequireInputsPresent(graph);
  InferSamples(graph, feeds);
  return graph;
}

std::unique_ptr<PlanTemplate> Compile(const Request& request, std::span<const TensorView> feeds,
                                      const OpRegistry& registry, Scope& scope, const CompileOptions& options) {
  const PassSet& passes = options.passes;
  Stopwatch stages;
  Graph graph = BuildCheckedGraph(request, feeds, registry, scope, passes);
  std::vector<ValueId> gradients = FindGradients(graph);
  stages.EndLap("build_graph");
  if (options.replica != nullptr)
    stages.Run("add_all_reduces", [&] { AddAllReduces(graph, gradients, registry, *options.replica); });
  const bool fuses_patterns = passes.fuse_patterns && !options.has_device;
  if (fuses_patterns) FusePatterns(graph, registry, &OpDef::early_rewrites);
  if (passes.fuse_convolution)
    stages.Run("fuse_convolution", [&] { FuseEpilogues(graph, EpilogueRule::kConvolution); });
  if (fuses_patterns) stages.Run("fuse_patterns", [&] { FusePatterns(graph, registry, &OpDef::rewrites); });
  if (passes.fuse_matmul) stages.Run("fuse_matmul", [&] { FuseEpilogues(graph, EpilogueRule::kGemm); });
  const bool rounds = !options.has_device && (options.tuned || options.precision >= Precision::kBfloat16);
  if (rounds) stages.Run("choose_precisions", [&] { ChoosePrecisions(graph, options.precision, options.tuned); });
  const auto is_sparse = [](const Value& value) { return value.sample.form == Form::kSparseRows; };
  if (std::ranges::any_of(graph.values, is_sparse)) Densify(graph, registry);
  AssignLayouts(graph, registry);
  stages.EndLap("assign_layouts");
  ProtectState(graph, registry);
  DeferUpdates(graph);
  MarkDynamic(graph);
  if (options.has_device) stages.Run("place_on_gpu", [&] { PlaceOnGpu(graph, registry); });

  const std::vector<TensorType> samples = graph.Samples();
  std::unique_ptr<PlanTemplate> common = Flatten(std::move(graph));
  if (rounds) common->precision = options.tuned ? "tuned" : NameOf(options.precision);
  common->gradients = std::move(gradients);
  common->places = options.replica != nullptr ? options.replica->place_count() : 0;
  ChooseKernels(*common, samples);
  FindDependencies(*common);
  FindStates(*common);
  stages.EndLap("order_and_kernels");
  if (passes.fold_constants && passes.plan_memory) stages.Run("fold_constants", [&] { FindInvariants(*common); });
  LinkBlocks(*common, *request.program, registry);
  common->stages = std::move(stages);
  return common;
}

}  // namespace scull::core
