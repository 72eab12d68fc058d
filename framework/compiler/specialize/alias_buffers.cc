#include "framework/compiler/specialize/specialize.h"

namespace scull::core {
namespace {

// A slice that is smaller by more than this factor is copied, so that it does not keep the whole alive.
constexpr size_t kSmallestSlice = 8;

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
      if (is_free && locations_[whole].result < 0) locations_[whole].result = output.position;
    } else if (is_parallel_ || !IsMovable(to)) {
      return;
    } else if (plan_.BytesOf(to) <= plan_.BytesOf(from)) {
      if (plan_.BytesOf(to) * kSmallestSlice >= plan_.BytesOf(from)) PutWithin(to, from, alias.offset);
    } else if (is_free) {
      PutWithin(whole, to, -alias.offset);
    }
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
  for (const Instruction& instruction : plan.instructions) {
    const Call& call = plan.common->calls[instruction.call];
    if (call.def->aliases == nullptr || call.is_dynamic || instruction.group >= 0) continue;
    call.def->aliases(plan.ContextOf(instruction.call), [&](const Alias& alias) { aliasing.Consider(call, alias); });
  }
  for (int buffer = 0; buffer < std::ssize(plan.locations); ++buffer) aliasing.Resolve(buffer);
}

}  // namespace scull::core
