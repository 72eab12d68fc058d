#include "framework/resolve.h"

#include "platform/error.h"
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

void ResolveOp(OpDesc& op, Release release, const OpRegistry& registry) {
  if (op.IsFeedOrFetch()) return;
  const OpDef* def = registry.Find(op.type);
  Require(def != nullptr, "no such op");
  if (def->resolve != nullptr) def->resolve(op, release);
  for (auto input = def->attribute_inputs.rbegin(); input != def->attribute_inputs.rend(); ++input) {
    if (auto given = op.inputs.extract(input->slot)) op.tensor_attrs[input->attribute] = std::move(given.mapped());
  }
  // An input that we ignored would change the answer. An ignored output fails when something reads it.
  for (const auto& [slot, names] : op.inputs) {
    if (def->InputSlot(slot) < 0 || def->InputSlot(slot) == def->AttributeSlot())
      Fail("its input {} is not supported", Printable(slot));
  }
  CheckSlots(def->inputs, op.inputs, "input");
  CheckSlots(def->outputs, op.outputs, "output");
  if (def->parse != nullptr && op.tensor_attrs.empty()) def->parse(op.attrs);
}

}  // namespace

std::vector<std::string> ResolveOps(Program& program, Release release, const OpRegistry& registry) {
  struct Occurrences {
    size_t block;
    size_t op_index;
    int count;
  };
  std::map<std::pair<std::string, std::string>, Occurrences> by_type_and_cause;
  for (size_t block = 0; block < program.blocks.size(); ++block) {
    std::vector<OpDesc>& ops = program.blocks[block].ops;
    for (size_t index = 0; index < ops.size(); ++index) {
      try {
        ResolveOp(ops[index], release, registry);
      } catch (const Error& error) {
        ++by_type_and_cause.try_emplace({ops[index].type, error.what()}, Occurrences{block, index, 0})
              .first->second.count;
      }
    }
  }
  std::vector<std::string> problems;
  problems.reserve(by_type_and_cause.size());
  for (const auto& [key, where] : by_type_and_cause) {
    problems.push_back(fmt::format("{} ({}, first at block {}, op {}): {}", Printable(key.first),
                                   Count(where.count, "use"), where.block, where.op_index, key.second));
  }
  return problems;
}

void ResolveOpsOrFail(Program& program, Release release, const OpRegistry& registry) {
  const std::vector<std::string> problems = ResolveOps(program, release, registry);
  if (problems.empty()) return;
  Fail("{}: has unsupported ops; export the model without them, or add them (see docs/operators.md):\n  {}",
       Printable(program.path), Join(problems, "\n  "));
}

}  // namespace scull::core
