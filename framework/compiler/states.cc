#include <unordered_map>
#include <unordered_set>

#include "framework/compiler/compile.h"

namespace scull::core {
namespace {

// Returns for each value its place among the states, or -1.
std::vector<int> ListStates(PlanTemplate& common) {
  std::vector<int> state_of(common.values.size(), -1);
  std::array<std::unordered_map<const Variable*, int>, 2> index_of;  // On the host, and on the device.
  const auto use = [&](ValueId id, bool writes) {
    const Value& value = common.values[id];
    if (value.variable == nullptr) return;
    const auto [entry, is_new] = index_of[value.on_device].try_emplace(value.variable, common.states.size());
    if (is_new) common.states.push_back({value.variable, -1, writes ? -1 : id, -1, value.on_device});
    StateUse& state = common.states[state_of[id] = entry->second];
    state.buffer = std::max(state.buffer, common.buffer_of[id]);
    if (writes) state.final = id;
    common.writes_state |= writes;
  };
  for (const Call& call : common.calls) {
    for (const ValueId value : call.inputs.all()) use(value, false);
    for (const ValueId value : call.outputs.all()) use(value, true);
  }
  return state_of;
}

// Arithmetic on floats of known shapes cannot fail. Indices, labels and sizes can be wrong.
bool MayRefuseItsData(const PlanTemplate& common, const Call& call) {
  if (call.def->role == Role::kUpdate || call.def->IsTransfer()) return false;
  bool may = call.is_dynamic;
  call.ForEachRead([&](ValueId value) { may |= !IsFloat(common.values[value].sample.dtype); });
  return may;
}

// A training step that fails changes no state. The optimizer's updates wait until all else has succeeded, and the
// little that is written before them, such as running means and counters, is copied first and put back.
void ChooseStateToBackUp(PlanTemplate& common) {
  const auto updates = [](const Call& call) { return call.def->role == Role::kUpdate; };
  const auto first_update = std::ranges::find_if(common.calls, updates);
  if (first_update == common.calls.end() && common.gradients.empty()) return;
  std::unordered_set<const Variable*> at_risk;
  bool may_fail_later = false;
  for (auto call = common.calls.end(); call != common.calls.begin();) {
    --call;
    may_fail_later |= call < first_update || MayRefuseItsData(common, *call);
    // A device goes on after bad data until the host next waits, and only its updates hold back.
    if (!may_fail_later && (updates(*call) || !call->on_device())) continue;
    for (const ValueId value : call->outputs.all()) at_risk.insert(common.values[value].variable);
  }
  for (StateUse& state : common.states) {
    state.is_backed_up = state.initial >= 0 && state.final >= 0 && at_risk.contains(state.variable);
    common.backs_up_state |= state.is_backed_up;
  }
}

void ListPackedWeights(PlanTemplate& common, const std::vector<int>& state_of) {
  std::vector<int> reads(common.values.size());
  for (const Call& call : common.calls) call.ForEachRead([&](ValueId value) { ++reads[value]; });
  const auto is_constant = [&](ValueId id) { return state_of[id] >= 0 && common.states[state_of[id]].final < 0; };
  std::vector<ValueId> sources;
  for (Call& call : common.calls) {
    // Attributes that are read from tensors may change how weights are packed.
    if (call.kernel->pack == nullptr || call.constants->HasTensorAttributes()) continue;
    sources.clear();
    for (int slot = 0; slot < call.inputs.size(); ++slot) {
      if (call.def->inputs[slot].Is(kWeight)) std::ranges::copy(call.inputs[slot], std::back_inserter(sources));
    }
    if (!std::ranges::all_of(sources, is_constant)) continue;
    call.weights = static_cast<int>(common.weights.size());
    WeightsUse& weights = common.weights.emplace_back();
    for (const ValueId value : sources) {
      StateUse& state = common.states[state_of[value]];
      weights.sources.push_back(state.variable);
      // A dynamic call may choose a kernel that does not pack.
      if (reads[value] > 1 || call.is_dynamic || call.placement != Placement::kHost) continue;
      state.sole_reader = call.weights;
      weights.sole_sources.push_back(state.variable);
    }
  }
}

}  // namespace

void FindStates(PlanTemplate& common) {
  const std::vector<int> state_of = ListStates(common);
  ChooseStateToBackUp(common);
  ListPackedWeights(common, state_of);
}

}  // namespace scull::core
