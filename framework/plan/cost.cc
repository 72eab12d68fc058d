// What a call computes, and the bytes that it has to move. Schedules are chosen by these, and reports set them against
// the roofline, so an op is charged only for what it touches: a lookup for its rows, and a view for nothing.
#include <algorithm>

#include "framework/plan/plan.h"

namespace scull::core {
namespace {

class Traffic {
 public:
  Traffic(const Plan& plan, int call)
      : plan_(plan), common_(*plan.common), call_(common_.calls[call]), op_(*call_.def), ctx_(plan.ContextOf(call)) {}

  int64_t Bytes() const {
    int64_t bytes = 0;
    for (int slot = 0; slot < call_.inputs.size(); ++slot) {
      if (op_.inputs[slot].Is(kShapeOnly)) continue;
      const bool is_copied = std::ranges::any_of(
          op_.in_place, [&](const InPlace& pair) { return pair.input == slot && HasBoth(pair) && !IsInPlace(pair); });
      for (const ValueId value : call_.inputs[slot]) bytes += is_copied ? WholeBytes(value) : TouchedBytes(slot, value);
    }
    for (const ValueId value : call_.outputs.all()) bytes += WholeBytes(value);
    return std::max<int64_t>(bytes - UnchangedBytes() - 2 * UncopiedBytes(), 0);
  }

 private:
  // Two values overlap only if they have the same `space`.
  struct Address {
    enum Space { kBuffer, kRegion, kResult };

    std::pair<Space, int> space;
    int64_t offset = 0;
  };

  const Location* LocationOf(ValueId value) const {
    const int buffer = common_.buffer_of[value];
    return buffer >= 0 && !plan_.locations.empty() ? &plan_.locations[buffer] : nullptr;
  }

  Address AddressOf(ValueId id) const {
    const Value& value = common_.values[id];
    if (value.kind == ValueKind::kResult) return {{Address::kResult, value.position}};
    const int buffer = common_.buffer_of[id];
    const Location* location = LocationOf(id);
    if (location == nullptr || common_.buffers[buffer].kind != ValueKind::kTemporary || location->is_hidden ||
        location->region == Location::kPool) {
      return {{Address::kBuffer, buffer}};
    }
    const auto offset = static_cast<int64_t>(location->offset);
    if (location->region == Location::kResult) return {{Address::kResult, location->result}, offset};
    return {{Address::kRegion, location->region}, offset};
  }

  bool LiesAt(ValueId output, ValueId input, int64_t offset = 0) const {
    const Address to = AddressOf(output);
    const Address from = AddressOf(input);
    return to.space == from.space && to.offset - from.offset == offset;
  }

  bool HasBoth(const InPlace& pair) const { return ctx_.HasInput(pair.input) && ctx_.HasOutput(pair.output); }

  bool IsInPlace(const InPlace& pair) const {
    const ValueId input = call_.inputs[pair.input][0];
    const ValueId output = call_.outputs[pair.output][0];
    // A loop's variable is changed where the last pass left it.
    const Location* location = LocationOf(output);
    return LiesAt(output, input) || (location != nullptr && common_.values[input].kind == ValueKind::kFeed &&
                                     location->spent_feed == common_.values[input].position);
  }

  // What stays within a fusion group is no traffic to memory.
  int64_t WholeBytes(ValueId value) const {
    const Location* location = LocationOf(value);
    return location != nullptr && location->is_hidden ? 0 : static_cast<int64_t>(plan_.inferred.types[value].bytes());
  }

  int64_t TouchedBytes(int slot, ValueId value) const {
    const TensorType& type = plan_.inferred.types[value];
    if (op_.touched == nullptr || type.form != Form::kDense || WholeBytes(value) == 0) return WholeBytes(value);
    return std::min(op_.touched(ctx_, slot), type.shape.numel()) * static_cast<int64_t>(SizeOf(type.dtype));
  }

  // Of the outputs that are written in place, the part that stays as it was.
  int64_t UnchangedBytes() const {
    int64_t bytes = 0;
    for (const InPlace& pair : op_.in_place) {
      if (op_.touched == nullptr || !HasBoth(pair) || !IsInPlace(pair)) continue;
      const ValueId input = call_.inputs[pair.input][0];
      bytes += WholeBytes(input) - TouchedBytes(pair.input, input);
    }
    return bytes;
  }

  // What a view or a copy finds already where it belongs.
  int64_t UncopiedBytes() const {
    int64_t bytes = 0;
    const auto consider = [&](const Alias& alias) {
      const ValueId input = call_.inputs[0][alias.input];
      const ValueId output = call_.outputs[0][alias.output];
      if (LiesAt(output, input, alias.offset)) bytes += std::min(WholeBytes(input), WholeBytes(output));
    };
    if (op_.is_view) {
      if (ctx_.HasInput(0) && ctx_.HasOutput(0)) consider({0, 0, 0});
    } else if (op_.aliases != nullptr && !plan_.locations.empty()) {
      op_.aliases(ctx_, consider);
    }
    return bytes;
  }

  const Plan& plan_;
  const PlanTemplate& common_;
  const Call& call_;
  const OpDef& op_;
  const OpContext ctx_;
};

}  // namespace

Cost Plan::CostOf(int call) const {
  const bool is_bypassed = !instructions.empty() && instructions[instruction_of[call]].is_bypassed;
  if (common->calls[call].is_dynamic || is_bypassed) return {};
  return {ContextOf(call).CountFlops(), Traffic(*this, call).Bytes()};
}

}  // namespace scull::core
