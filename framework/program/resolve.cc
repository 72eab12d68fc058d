#include "framework/program/resolve.h"

#include <algorithm>

#include "framework/op/sub_block.h"
#include "framework/program/folded_ops.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

void CheckSlots(const std::vector<SlotDef>& slots, const Arguments& arguments, const char* side) {
  for (const SlotDef& slot : slots) {
    const auto found = arguments.find(slot.name);
    const size_t count = found == arguments.end() ? 0 : found->second.size();
    Require(count > 0 || slot.Is(kOptional), "its {} {} is missing", side, slot.name);
    Require(count <= 1 || slot.Is(kList), "its {} {} has {} variables but takes one", side, slot.name, count);
  }
}

// What a program does in float16 is done in float32. BuildGraph converts what goes in and out.
void WidenHalves(Attributes& attrs) {
  for (const char* name : {"dtype", "in_dtype", "out_dtype"}) {
    const Attribute* dtype = attrs.Find(name);
    if (dtype != nullptr && *dtype == Attribute(static_cast<int64_t>(DataType::kFloat16)))
      attrs.Set(name, static_cast<int64_t>(DataType::kFloat32));
  }
}

// Goes through the blocks that can be reached: pruning leaves others behind, with ops that never run.
class Resolution {
 public:
  Resolution(Program& program, Release release, const OpRegistry& registry)
      : program_(program), release_(release), registry_(registry), reached_(program.blocks.size()) {}

  // NOLINTNEXTLINE(misc-no-recursion): to the limit on nesting.
  void ResolveBlock(int block, int depth) {
    reached_[block] = true;
    std::vector<OpDesc>& ops = program_.blocks[block].ops;
    UnfoldActivations(ops);
    for (size_t index = 0; index < ops.size(); ++index) {
      OpDesc& op = ops[index];
      try {
        if (const OpDef* def = registry_.Find(op.type); def != nullptr && def->role == Role::kRunsBlock) {
          const int inner = CheckedSubBlock(op, block, depth);
          ResolveBlock(inner, depth + 1);
          ListUses(op, FindBlockUses(program_, inner, registry_));
          const auto asserts = [](const OpDesc& within) { return within.attrs.Has(kAssertsAttribute); };
          if (std::ranges::any_of(program_.blocks[inner].ops, asserts)) op.attrs.Set(kAssertsAttribute, int64_t{1});
        }
        WidenHalves(op.attrs);
        ResolveOp(op, release_, registry_);
      } catch (const Error& error) {
        ++by_type_and_cause_.try_emplace({op.type, error.what()}, Occurrences{block, index, 0}).first->second.count;
      }
    }
  }

  std::vector<std::string> Problems() const {
    std::vector<std::string> problems;
    problems.reserve(by_type_and_cause_.size());
    for (const auto& [key, where] : by_type_and_cause_) {
      problems.push_back(fmt::format("{} ({}, first at block {}, op {}): {}", Printable(key.first),
                                     Count(where.count, "use"), where.block, where.op_index, key.second));
    }
    return problems;
  }

 private:
  struct Occurrences {
    int block;
    size_t op_index;
    int count;
  };

  int CheckedSubBlock(const OpDesc& op, int block, int depth) const {
    const int64_t inner = op.attrs.Int("sub_block", -1);
    Require(inner > 0 && inner < std::ssize(program_.blocks) && !reached_[inner],
            "its sub_block is {}, which is missing or belongs to another op; export the model again", inner);
    Require(program_.blocks[inner].parent == block,
            "its sub_block {} says that it lies in block {}; export the model again", inner,
            program_.blocks[inner].parent);
    if (depth >= LimitOf(Limit::kNesting)) Fail("its blocks are nested past {}", DescribeLimit(Limit::kNesting));
    return static_cast<int>(inner);
  }

  // The lists in files are often too long or too short.
  static void ListUses(OpDesc& op, const BlockUses& uses) {
    op.inputs.erase(kBlockReadsSlot);
    op.outputs.clear();
    for (const std::string& name : uses.reads) {
      if (!uses.writes.contains(name)) op.inputs[kBlockReadsSlot].push_back(name);
    }
    for (const std::string& name : uses.writes) op.outputs[kBlockWritesSlot].push_back(name);
  }

  Program& program_;
  const Release release_;
  const OpRegistry& registry_;
  std::vector<bool> reached_;
  std::map<std::pair<std::string, std::string>, Occurrences> by_type_and_cause_;
};

}  // namespace

void ResolveOp(OpDesc& op, Release release, const OpRegistry& registry) {
  if (op.IsFeedOrFetch()) return;
  const OpDef* def = registry.Find(op.type);
  Require(def != nullptr, "no such op");
  RequireNothingFolded(op.attrs);
  if (def->resolve != nullptr) def->resolve(op, release);
  for (auto input = def->attribute_inputs.rbegin(); input != def->attribute_inputs.rend(); ++input) {
    if (auto given = op.inputs.extract(input->slot)) op.tensor_attrs[input->attribute] = std::move(given.mapped());
  }
  // An input that we ignored would change the answer. An ignored output fails when something reads it.
  for (const auto& [slot, names] : op.inputs) {
    if (def->InputSlot(slot) < 0 || def->InputSlot(slot) == def->AttributeSlot() || slot == kPriorSlot)
      Fail("its input {} is not supported", Printable(slot));
  }
  CheckSlots(def->inputs, op.inputs, "input");
  CheckSlots(def->outputs, op.outputs, "output");
  if (def->parse != nullptr && op.tensor_attrs.empty()) def->parse(op.attrs);
}

std::vector<std::string> ResolveOps(Program& program, Release release, const OpRegistry& registry) {
  Resolution resolution(program, release, registry);
  resolution.ResolveBlock(0, 0);
  return resolution.Problems();
}

void ResolveOpsOrFail(Program& program, Release release, const OpRegistry& registry) {
  const std::vector<std::string> problems = ResolveOps(program, release, registry);
  if (problems.empty()) return;
  Fail("{}: has unsupported ops; export the model without them, or add them (see docs/operators.md):\n  {}",
       Printable(program.path), Join(problems, "\n  "));
}

}  // namespace scull::core
