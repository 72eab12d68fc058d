#include "framework/program/autodiff/backward.h"

#include <glog/logging.h>

#include <algorithm>
#include <unordered_map>

#include "framework/program/autodiff/gradient_builder.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using Names = GradientBuilder::Names;

constexpr std::string_view kGradientSuffix = "@GRAD";
constexpr int kNoOrigin = -1;

Names NamesIn(const Arguments& arguments, std::string_view slot) {
  const auto found = arguments.find(slot);
  return found == arguments.end() ? Names() : found->second;
}

bool IsWanted(const std::string& name) { return name != kEmptyName; }

// "X" of "X@GRAD", and "" of any other slot.
std::string_view Differentiated(std::string_view slot) {
  return slot.ends_with(kGradientSuffix) ? slot.substr(0, slot.size() - kGradientSuffix.size()) : "";
}

bool ReadsNoElements(const OpDef* def, const std::string& slot) {
  const int position = def == nullptr ? -1 : def->InputSlot(slot);
  return position >= 0 && (def->inputs[position].Is(kShapeOnly) || def->inputs[position].Is(kSizes));
}

// Some of Paddle's ops name an input as an output too, for a parameter server's sake, and never write it.
bool OnlyPassesOn(const OpDef* def, const OpDesc& op, const std::string& slot) {
  const auto holds_the_same = [&](const auto& input) { return input.second == op.outputs.at(slot); };
  return def != nullptr && def->OutputSlot(slot) < 0 && std::ranges::any_of(op.inputs, holds_the_same);
}

// For each op, its inputs that depend on a source at the time that it reads them.
std::vector<std::set<std::string>> FindActiveInputs(const Program& program, const BackwardRequest& request,
                                                    const OpRegistry& registry, std::set<std::string>& active) {
  const auto carries_gradient = [&](const std::string& name) {
    const VarDesc* var = program.FindVar(name);
    return !request.stopped.contains(name) && (var == nullptr || !var->dtype || IsFloat(*var->dtype));
  };
  std::set<std::string> sources;
  std::ranges::copy_if(request.sources, std::inserter(sources, sources.end()), carries_gradient);
  active = sources;
  std::vector<std::set<std::string>> by_op;
  for (const OpDesc& op : program.blocks[0].ops) {
    std::set<std::string>& inputs = by_op.emplace_back();
    for (const auto& [slot, names] : op.inputs) {
      if (ReadsNoElements(registry.Find(op.type), slot)) continue;
      std::ranges::copy_if(names, std::inserter(inputs, inputs.end()),
                           [&](const std::string& name) { return active.contains(name); });
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) {
        if (!inputs.empty() && carries_gradient(name)) {
          active.insert(name);
        } else if (!sources.contains(name)) {
          active.erase(name);
        }
      }
    }
  }
  return by_op;
}

// Goes through the ops from the last. Each reader of a variable writes a part of its gradient; the variable's writer
// takes their sum, after which the name means an earlier value.
class Differentiation final : private GradientBuilder {
 public:
  Differentiation(Program& program, const BackwardRequest& request, const OpRegistry& registry)
      : program_(program), block_(program.blocks[0]), request_(request), registry_(registry) {}

  Backward Run() {
    std::set<std::string> active_at_end;
    active_inputs_ = FindActiveInputs(program_, request_, registry_, active_at_end);
    for (size_t i = 0; i < request_.targets.size(); ++i) {
      if (active_at_end.contains(request_.targets[i])) Seed(request_.targets[i], request_.seeds[i]);
    }
    for (index_ = static_cast<int>(block_.ops.size()) - 1; index_ >= 0; --index_) VisitOp();
    for (const std::string& source : request_.sources) {
      if (!totals_.contains(source)) TakeTotal(source);
      result_.gradients.push_back(totals_.contains(source) ? totals_.at(source) : "");
    }
    block_.ops.insert(block_.ops.end(), ops_.begin(), ops_.end());
    for (auto& [name, var] : variables_) {
      result_.variables.push_back(name);
      block_.vars[name] = std::move(var);
    }
    return std::move(result_);
  }

 private:
  const OpDesc& forward() const override { return block_.ops[index_]; }

  Names OfOutput(std::string_view slot) override {
    Names names = NamesIn(forward().outputs, slot);
    for (std::string& name : names) {
      std::string& gradient = output_gradients_[name];
      if (gradient.empty()) {
        gradient = Declare(name + "@ZERO", name);
        Emit({.type = "fill_zeros_like", .inputs = {{"X", {name}}}, .outputs = {{"Out", {gradient}}}});
      }
      name = gradient;
    }
    return names;
  }

  Names ForInput(std::string_view slot) override {
    Names names = NamesIn(forward().inputs, slot);
    for (std::string& name : names) name = active_inputs_[index_].contains(name) ? NewPart(name) : kEmptyName;
    return names;
  }

  void Emit(OpDesc op) override { Add(std::move(op), kBackwardRole, index_); }

  void Add(OpDesc op, int64_t role, int origin) {
    std::erase_if(op.outputs, [](const auto& slot) { return std::ranges::none_of(slot.second, IsWanted); });
    if (op.outputs.empty()) return;
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) writers_[name] = ops_.size();
    }
    op.attrs.Set("op_role", role);
    op.attrs.Erase("op_role_var");
    if (origin != kNoOrigin) {
      op.name_scope = block_.ops[origin].name_scope;
      op.source_line = block_.ops[origin].source_line;
    }
    ops_.push_back(std::move(op));
    result_.origins.push_back(origin);
  }

  // A new variable of the type of `like`, called `name` unless that is taken.
  std::string Declare(const std::string& name, const std::string& like) {
    std::string free = name;
    for (int n = 0; block_.vars.contains(free) || variables_.contains(free); ++n) free = fmt::format("{}_{}", name, n);
    const VarDesc* var = program_.FindVar(like);
    variables_[free] = var != nullptr && var->dtype
                           ? VarDesc{.dtype = var->dtype, .shape = var->shape, .lod_level = var->lod_level}
                           : VarDesc{.dtype = DataType::kFloat32};
    return free;
  }

  std::string NewPart(const std::string& name) {
    Names& parts = parts_[name];
    return parts.emplace_back(Declare(fmt::format("{}@GRAD@RENAME@block0@{}", name, parts.size()), name));
  }

  void Seed(const std::string& target, const std::string& given) {
    OpDesc op{.type = "assign", .inputs = {{"X", {given}}}, .outputs = {{"Out", {NewPart(target)}}}};
    if (given.empty() && request_.of_loss) {
      const VarDesc& loss = variables_.at(parts_[target].back());
      op = {.type = "fill_constant", .outputs = op.outputs};
      op.attrs = {{"shape", std::vector<int64_t>(loss.shape.rank(), 1)},
                  {"dtype", static_cast<int64_t>(*loss.dtype)},
                  {"value", 1.0}};
    } else if (given.empty()) {
      op = {.type = "fill_any_like", .inputs = {{"X", {target}}}, .outputs = op.outputs, .attrs = {{"value", 1.0}}};
    }
    Add(std::move(op), request_.of_loss ? kLossGradientRole : kBackwardRole, kNoOrigin);
  }

  // The whole gradient of the variable's present value, or "" if it has none.
  std::string TakeTotal(const std::string& name) {
    const auto found = parts_.extract(name);
    if (found.empty()) return "";
    const Names& parts = found.mapped();
    std::string total = Declare(name + std::string(kGradientSuffix), name);
    variables_[total].is_sparse =
        std::ranges::all_of(parts, [&](const std::string& part) { return variables_.at(part).is_sparse; });
    if (parts.size() == 1) {
      for (auto& [slot, names] : ops_[writers_.at(parts[0])].outputs) std::ranges::replace(names, parts[0], total);
      variables_.erase(parts[0]);
      writers_[total] = writers_.at(parts[0]);
    } else {
      Add({.type = "sum", .inputs = {{"X", parts}}, .outputs = {{"Out", {total}}}}, kBackwardRole, index_);
    }
    totals_.emplace(name, total);
    if (const VarDesc* var = program_.FindVar(name); var != nullptr && var->persistable) MarkFinal(name, total);
    return total;
  }

  void MarkFinal(const std::string& parameter, const std::string& gradient) {
    Attributes& attrs = ops_[writers_.at(gradient)].attrs;
    Names pairs = attrs.Has("op_role_var") ? std::get<Names>(*attrs.Find("op_role_var")) : Names();
    pairs.insert(pairs.end(), {parameter, gradient});
    attrs.Set("op_role_var", std::move(pairs));
  }

  void VisitOp() {
    output_gradients_.clear();
    Arguments written = forward().outputs;
    const OpDef* def = registry_.Find(forward().type);
    std::erase_if(written, [&](const auto& output) { return OnlyPassesOn(def, forward(), output.first); });
    for (const auto& [slot, names] : written) {
      for (const std::string& name : names) {
        if (std::string total = TakeTotal(name); !total.empty()) output_gradients_[name] = std::move(total);
      }
    }
    if (!output_gradients_.empty() && !active_inputs_[index_].empty()) {
      try {
        EmitGradient(def);
      } catch (const Error& error) {
        throw Error({.place = program_.Locate(0, index_), .cause = error.what(), .source_line = forward().source_line});
      }
    }
    for (const auto& [slot, names] : written) overwritten_.insert(names.begin(), names.end());
  }

  void EmitGradient(const OpDef* def) {
    if (def != nullptr && def->make_gradient != nullptr) return def->make_gradient(*this);
    if (def == nullptr || def->gradient.empty()) {
      Fail("scull has no gradient for this op; set stop_gradient on {}, or use other ops",
           Quote(output_gradients_.begin()->first));
    }
    EmitBySlotNames(*def, registry_.Get(def->gradient));
  }

  void EmitBySlotNames(const OpDef& def, const OpDef& gradient) {
    OpDesc op{.type = gradient.type, .attrs = forward().attrs, .tensor_attrs = forward().tensor_attrs};
    bool has_output = false;
    for (const SlotDef& slot : gradient.outputs) {
      Names& names = op.outputs[slot.name] = ForInput(Differentiated(slot.name));
      has_output |= std::ranges::any_of(names, IsWanted);
      for (const std::string& name : names) {
        if (IsWanted(name)) variables_[name].is_sparse = op.attrs.Bool("is_sparse", false);
      }
    }
    if (!has_output) return;
    for (const SlotDef& slot : gradient.outputs) {
      const Names inputs = NamesIn(forward().inputs, Differentiated(slot.name));
      Names& names = op.outputs[slot.name];
      if (slot.Is(kOptional) || inputs.empty() || std::ranges::any_of(names, IsWanted)) continue;
      names[0] = Declare(inputs[0] + "@GRAD@UNUSED", inputs[0]);
    }
    for (const SlotDef& slot : gradient.inputs) {
      if (Names names = FillInput(def, slot); !names.empty()) op.inputs[slot.name] = std::move(names);
    }
    for (const AttributeInput& input : gradient.attribute_inputs) {
      if (forward().inputs.contains(input.slot)) op.inputs[input.slot] = NamesIn(forward().inputs, input.slot);
    }
    Emit(std::move(op));
  }

  Names FillInput(const OpDef& def, const SlotDef& slot) {
    if (const std::string_view output = Differentiated(slot.name); !output.empty()) {
      const bool is_zero = std::ranges::none_of(NamesIn(forward().outputs, output), [&](const std::string& name) {
        return output_gradients_.contains(name);
      });
      return is_zero && slot.Is(kOptional) ? Names() : OfOutput(output);
    }
    const bool is_input = forward().inputs.contains(slot.name);
    Names names = NamesIn(is_input ? forward().inputs : forward().outputs, slot.name);
    if (names.empty() && !slot.Is(kOptional) && def.OutputSlot(slot.name) >= 0) return {AddOutput(slot.name)};
    for (const std::string& name : names) {
      if (!slot.Is(kShapeOnly)) RequireKept(name, is_input);
    }
    return names;
  }

  std::string AddOutput(const std::string& slot) {
    const std::string& sibling = output_gradients_.begin()->first;
    std::string name = Declare(fmt::format("{}@{}", sibling, slot), sibling);
    block_.ops[index_].outputs[slot] = {name};
    result_.added_outputs.push_back({index_, slot, name});
    return name;
  }

  // Gradients run after all the forward ops, and find values by name. Running statistics are meant to have moved.
  void RequireKept(const std::string& name, bool is_input) const {
    if (const VarDesc* var = program_.FindVar(name); var != nullptr && var->persistable) return;
    const bool overwrites_it = is_input && std::ranges::any_of(forward().outputs, [&](const auto& slot) {
                                 return std::ranges::count(slot.second, name) > 0;
                               });
    if (overwrites_it || overwritten_.contains(name)) {
      Fail("its gradient needs {}, which is overwritten; write the later value to a new variable", Quote(name));
    }
  }

  Program& program_;
  Block& block_;
  const BackwardRequest& request_;
  const OpRegistry& registry_;
  std::vector<std::set<std::string>> active_inputs_;
  int index_ = kNoOrigin;                                // Of the op being visited.
  std::map<std::string, std::string> output_gradients_;  // Of that op.
  std::set<std::string> overwritten_;                    // By the ops after it.
  std::unordered_map<std::string, Names> parts_;
  std::unordered_map<std::string, std::string> totals_;  // Of each variable's last value.
  std::unordered_map<std::string, size_t> writers_;      // In `ops_`.
  std::vector<OpDesc> ops_;
  std::map<std::string, VarDesc> variables_;
  Backward result_;
};

}  // namespace

Backward AppendBackward(Program& program, const BackwardRequest& request, const OpRegistry& registry) {
  CHECK_EQ(request.targets.size(), request.seeds.size());
  for (const Names* names : {&request.targets, &request.seeds, &request.sources}) {
    for (const std::string& name : *names) {
      const bool is_known = program.FindVar(name) != nullptr || (name.empty() && names == &request.seeds);
      if (!is_known) Fail("{}: has no variable called {}; name one of its own", Printable(program.path), Quote(name));
    }
  }
  Program extended = program;
  Backward backward = Differentiation(extended, request, registry).Run();
  program = std::move(extended);
  return backward;
}

}  // namespace scull::core
