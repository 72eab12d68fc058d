#include <set>
#include <unordered_set>

#include "framework/compiler/compile.h"

namespace scull::core {
namespace {

std::vector<bool> InvariantLeaves(const PlanTemplate& common) {
  std::vector<bool> is_invariant(common.values.size());
  for (const StateUse& state : common.states) {
    if (state.final < 0) is_invariant[state.initial] = true;
  }
  if (common.block == 0) return is_invariant;
  std::unordered_set<std::string> written;
  for (const ValueId result : common.results) written.insert(common.values[result].name);
  for (size_t id = 0; id < common.values.size(); ++id) {
    if (common.values[id].kind == ValueKind::kFeed) is_invariant[id] = !written.contains(common.values[id].name);
  }
  return is_invariant;
}

bool HasInvariantWeights(const Call& call, const std::vector<bool>& is_invariant) {
  for (int slot = 0; slot < call.inputs.size(); ++slot) {
    if (!call.def->inputs[slot].Is(kWeight)) continue;
    if (!std::ranges::all_of(call.inputs[slot], [&](ValueId value) { return is_invariant[value]; })) return false;
  }
  return !call.is_dynamic;
}

}  // namespace

void FindInvariants(PlanTemplate& common) {
  std::vector<bool> is_invariant = InvariantLeaves(common);
  std::set<const Variable*> sources;
  for (size_t index = 0; index < common.calls.size(); ++index) {
    Call& call = common.calls[index];
    // The seed of the gradients has a row of its own in every step's report.
    call.is_invariant = !call.is_dynamic && common.provenance[index].attrs->Int("op_role", 0) != kLossGradientRole;
    call.is_invariant &= call.def->role != Role::kCollective;  // The other replicas wait for it in every step.
    call.ForEachRead([&](ValueId value) { call.is_invariant &= is_invariant[value]; });
    for (const ValueId value : call.outputs.all())
      call.is_invariant &= common.values[value].kind == ValueKind::kTemporary;
    for (const ValueId value : call.outputs.all()) is_invariant[value] = call.is_invariant;
    call.packs_once = call.kernel->pack != nullptr && call.weights < 0 && HasInvariantWeights(call, is_invariant);
    if (!call.is_invariant && !call.packs_once) continue;
    common.has_invariants = true;
    call.ForEachRead([&](ValueId value) {
      if (is_invariant[value]) sources.insert(common.values[value].variable);
    });
  }
  sources.erase(nullptr);
  common.invariant_sources.assign(sources.begin(), sources.end());

  const auto runs_once = [&](int call) { return common.calls[call].is_invariant; };
  for (Buffer& buffer : common.buffers) {
    buffer.is_kept = buffer.kind == ValueKind::kTemporary && runs_once(buffer.users.front()) &&
                     !std::ranges::all_of(buffer.users, runs_once);
  }
}

}  // namespace scull::core
