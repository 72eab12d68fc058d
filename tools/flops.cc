#include "tools/flops.h"

#include "api/backend.h"
#include "framework/compiler/compile.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/program/io/parameters.h"

namespace scull::tools {
namespace {

using namespace core;

void AddWithoutOverflow(int64_t& sum, int64_t flops) { sum += std::min(flops, INT64_MAX - sum); }

}  // namespace

Flops CountFlops(const std::shared_ptr<const Program>& program, const InputTypeMap& inputs) {
  // Shape rules read no data but what follows from shapes and constants, so nothing here needs memory.
  Scope scope;
  for (const std::string& name : StoredVariableNames(*program)) {
    const VarDesc& var = StoredVariable(*program, name);
    if (!var.dtype || std::ranges::any_of(var.shape, [](int64_t dim) { return dim < 0; })) continue;
    const TensorType type{*var.dtype, var.shape};
    type.RequireValid();
    scope.SetType(scope.FindOrAdd(name), type);
  }
  Request request{.program = program, .fetches = program->DefaultFetches()};
  std::vector<TensorView> feeds;
  for (const auto& [name, type] : inputs) {
    type.RequireValid();
    request.feeds.push_back(name);
    feeds.push_back({type});
  }
  const std::unique_ptr<PlanTemplate> common =
      Flatten(BuildCheckedGraph(request, feeds, *CpuBackend().registry, scope, PassSet::Parse("none")));
  const InferredTypes inferred = InferTypes(*common, feeds);

  Flops flops;
  for (const Block& block : std::span(program->blocks).subspan(1)) flops.uncounted_ops += block.ops.size();
  for (size_t index = 0; index < common->calls.size(); ++index) {
    const Call& call = common->calls[index];
    if (common->provenance[index].origins.empty()) continue;
    if (call.is_dynamic) {
      ++flops.uncounted_ops;
    } else if (const int64_t count = OpContext(call, inferred.types.data(), inferred.plans[index]).CountFlops();
               count > 0) {
      AddWithoutOverflow(flops.by_op[call.def->type], count);
      AddWithoutOverflow(flops.total, count);
    }
  }
  return flops;
}

}  // namespace scull::tools
