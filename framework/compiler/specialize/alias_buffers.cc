#include "framework/compiler/specialize/specialize.h"

namespace scull::core {
namespace {

// A slice that is smaller by more than this factor is copied, so that it does not keep the whole alive.
constexpr size_t kSmallestSlice = 8;
// A copy that gathers its elements from all over the original may cost as much as copying the whole.
constexpr int kMostGathers = 4;

class Aliasing {
 public:
  Aliasing(Plan& plan, bool is_parallel)
      : plan_(plan), common_(*plan.common), locations_(plan.locations), is_parallel_(is_parallel) {}

  void Consider(const Call& call, const Alias& alias) {
    const Value& output = common_.values[call.outputs[0][alias.output]];
    const int from = common_.buffer_of[call.inputs[0][alias.input]];
    const int to = common_.buffer_of[call.outputs[0][alias.output]];
    if (from == to || !IsMovable(from)) return;
    const int whole = SameBytesAs(from);
    const bool is_free = locations_[whole].base == whole;
    if (output.kind == ValueKind::kResult) {
      if (is_free && locations_[whole].result < 0) PutInResult(whole, output.position);
    } else if (is_parallel_ || !IsMovable(to)) {
      return;
    } else if (plan_.BytesOf(to) <= plan_.BytesOf(from)) {
      if (plan_.BytesOf(to) * kSmallestSlice >= plan_.BytesOf(from)) PutWithin(to, from, alias.offset);
    } else if (is_free) {
      PutWithin(whole, to, -alias.offset);
    }
  }

  // Drops a copy if all that read it are copies too, and can read its input instead. Its outputs then stand for that.
  bool Bypass(Instruction& instruction) {
    const Call& call = common_.calls[instruction.call];
    if (is_parallel_ || !CanReadThrough(instruction.call) || !IsMovable(common_.buffer_of[call.inputs[0][0]]))
      return false;
    std::vector<std::pair<int, std::any>> new_plans;
    for (int output = 0; output < std::ssize(call.outputs[0]); ++output) {
      if (!PlanReaders(instruction.call, output, new_plans)) return false;
    }
    for (auto& [reader, plan] : new_plans) plan_.inferred.plans[reader].plan = std::move(plan);
    for (const ValueId output : call.outputs[0]) {
      Location& location = locations_[common_.buffer_of[output]];
      location.base = common_.buffer_of[call.inputs[0][0]];
      locations_[location.base].has_aliases = true;
    }
    instruction.is_bypassed = true;
    instruction.run = [](const KernelContext& /*ctx*/) {};
    return true;
  }

  // Points the buffer, and all on the way, at the outermost base.
  void Resolve(int buffer) {
    path_.clear();
    int base = buffer;
    for (; locations_[base].base != base; base = locations_[base].base) path_.push_back(base);
    size_t offset = 0;
    for (auto inner = path_.rbegin(); inner != path_.rend(); ++inner) {
      offset += locations_[*inner].offset;
      locations_[*inner].offset = offset;
      locations_[*inner].base = base;
    }
    if ((locations_[buffer].result = locations_[base].result) < 0) return;
    locations_[buffer].region = Location::kResult;
    plan_.in_results.push_back(buffer);
  }

 private:
  bool IsMovable(int buffer) const {
    return common_.buffers[buffer].kind == ValueKind::kTemporary && locations_[buffer].region == Location::kArena &&
           common_.ValueIn(buffer).sample.form == Form::kDense && plan_.BytesOf(buffer) > 0;
  }

  // If its op works in place, as a classifier's softmax does, that op's input goes there too. Not within a loop, whose
  // results may lie in its feeds.
  void PutInResult(int buffer, int position) {
    locations_[buffer].result = position;
    const Call& writer = common_.calls[common_.buffers[buffer].users.front()];
    if (common_.block != 0 || locations_[buffer].has_aliases || writer.inputs.all().size() != 1) return;
    for (const InPlace& pair : writer.def->in_place) {
      if (writer.inputs[pair.input].empty() || writer.outputs[pair.output].empty()) continue;
      const ValueId input = writer.inputs[pair.input][0];
      const ValueId output = writer.outputs[pair.output][0];
      const int source = common_.buffer_of[input];
      if (common_.buffer_of[output] != buffer || plan_.inferred.types[input] != plan_.inferred.types[output]) continue;
      Location& location = locations_[source];
      if (IsMovable(source) && common_.buffers[source].users.size() == 2 && location.base == source &&
          !location.has_aliases && !location.is_hidden)
        location.result = position;
    }
  }

  bool CanReadThrough(int index) const {
    const Call& call = common_.calls[index];
    return call.def->read_through != nullptr && !call.is_dynamic && !call.is_invariant && call.inputs[0].size() == 1 &&
           common_.values[call.inputs[0][0]].sample.form == Form::kDense;
  }

  bool PlanReaders(int writer, int output, std::vector<std::pair<int, std::any>>& new_plans) const {
    const int buffer = common_.buffer_of[common_.calls[writer].outputs[0][output]];
    if (!IsMovable(buffer)) return false;
    int copies = 0;
    for (const int user : std::span(common_.buffers[buffer].users).subspan(1)) {
      const Call& reader = common_.calls[user];
      int reads = 0;
      reader.ForEachRead([&](ValueId value) { reads += common_.buffer_of[value] == buffer; });
      if (reads != 1 || reader.inputs[0].empty() || common_.buffer_of[reader.inputs[0][0]] != buffer) return false;
      if (reader.def->is_view && common_.buffer_of[reader.outputs[0][0]] == buffer) continue;
      if (!CanReadThrough(user) || (copies += static_cast<int>(reader.outputs[0].size())) > kMostGathers) return false;
      new_plans.emplace_back(user, reader.def->read_through(plan_.ContextOf(user), plan_.ContextOf(writer), output));
      if (!new_plans.back().second.has_value()) return false;
    }
    return true;
  }

  // A buffer that fills its base moves with it.
  int SameBytesAs(int buffer) const {
    const int base = locations_[buffer].base;
    return plan_.BytesOf(base) == plan_.BytesOf(buffer) ? base : buffer;
  }

  void PutWithin(int inner, int outer, int64_t offset) {
    locations_[inner].base = SameBytesAs(outer);
    locations_[inner].offset = offset;
    locations_[locations_[inner].base].has_aliases = true;
  }

  Plan& plan_;
  const PlanTemplate& common_;
  std::vector<Location>& locations_;
  const bool is_parallel_;
  std::vector<int> path_;
};

}  // namespace

void AliasBuffers(Plan& plan, bool is_parallel) {
  Aliasing aliasing(plan, is_parallel);
  for (Instruction& instruction : plan.instructions) {
    const Call& call = plan.common->calls[instruction.call];
    if (call.def->aliases == nullptr || call.is_dynamic || instruction.group >= 0 || aliasing.Bypass(instruction))
      continue;
    call.def->aliases(plan.ContextOf(instruction.call), [&](const Alias& alias) { aliasing.Consider(call, alias); });
  }
  for (int buffer = 0; buffer < std::ssize(plan.locations); ++buffer) aliasing.Resolve(buffer);
}

}  // namespace scull::core
