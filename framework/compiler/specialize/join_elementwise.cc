#include "framework/compiler/specialize/specialize.h"

namespace scull::core {
namespace {

int OutputBuffer(const PlanTemplate& common, int call) { return common.buffer_of[common.calls[call].outputs[0][0]]; }

bool CanJoin(const PlanTemplate& common, int index) {
  const Call& call = common.calls[index];
  return call.kernel->join != nullptr && call.def->role != Role::kUpdate && !call.is_invariant &&
         call.outputs.all().size() == 1 && common.values[call.outputs.all()[0]].kind == ValueKind::kTemporary;
}

// The slots of `call` that take the output of the call before, if nothing else does and the elements line up.
std::vector<FusionGroup::Source> Continuation(const PlanTemplate& common, std::span<const TensorType> types, int call,
                                              int stage) {
  if (call == std::ssize(common.calls) || !CanJoin(common, call)) return {};
  const Call& reader = common.calls[call];
  const ValueId value = common.calls[call - 1].outputs[0][0];
  const TensorType& out = types[reader.outputs[0][0]];
  const std::span<const int> users = common.buffers[OutputBuffer(common, call - 1)].users;
  if (!std::ranges::equal(users, std::array{call - 1, call}) || types[value].shape != out.shape ||
      types[value].layout != out.layout)
    return {};
  std::vector<FusionGroup::Source> sources;
  for (int slot = 0; slot < reader.inputs.size(); ++slot) {
    if (std::ranges::equal(reader.inputs[slot], std::array{value})) sources.push_back({slot, 0, stage});
  }
  return sources;
}

}  // namespace

void JoinElementwise(Plan& plan) {
  const PlanTemplate& common = *plan.common;
  const std::vector<TensorType>& types = plan.inferred.types;
  for (int call = 0; call < std::ssize(common.calls); ++call) {
    if (!CanJoin(common, call)) continue;
    FusionGroup fusion{FusionGroup::kOneLaunch, {call}, common.provenance[call].name};
    std::vector<FusionGroup::Stage>& stages = fusion.stages;
    stages.push_back({.call = call, .buffer = OutputBuffer(common, call)});
    while (stages.size() < kMostJoined) {
      std::vector<FusionGroup::Source> sources =
          Continuation(common, types, call + 1, static_cast<int>(stages.size()) - 1);
      if (sources.empty()) break;
      fusion.calls.push_back(++call);
      fusion.name += "+" + common.provenance[call].name;
      stages.push_back({.call = call, .buffer = OutputBuffer(common, call), .sources = std::move(sources)});
    }
    if (stages.size() > 1) plan.groups.push_back(std::move(fusion));
  }
}

}  // namespace scull::core
