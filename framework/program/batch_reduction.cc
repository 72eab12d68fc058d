#include "framework/program/batch_reduction.h"

#include <algorithm>
#include <set>

namespace scull::core {
namespace {

const std::set<std::string_view> kLinearOps = {
    "assign", "cast", "elementwise_add", "elementwise_sub", "reshape", "reshape2", "scale", "squeeze2", "sum"};

bool Writes(const OpDesc& op, std::set<std::string>& names) {
  size_t erased = 0;
  for (const auto& [slot, outputs] : op.outputs) {
    for (const std::string& output : outputs) erased += names.erase(output);
  }
  return erased > 0;
}

}  // namespace

BatchReduction BatchReductionOf(const Program& program, const std::string& name) {
  std::set<std::string> terms = {name};
  int sums = 0;
  int others = 0;
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  for (auto op = ops.rbegin(); op != ops.rend() && !terms.empty(); ++op) {
    if (!Writes(*op, terms)) continue;
    const auto x = op->inputs.find("X");
    if ((op->type == "mean" || op->type == "reduce_mean") && x != op->inputs.end()) return {.averaged = x->second[0]};
    if (kLinearOps.contains(op->type)) {
      for (const char* slot : {"X", "Y"}) {
        if (const auto found = op->inputs.find(slot); found != op->inputs.end())
          terms.insert(found->second.begin(), found->second.end());
      }
    } else {
      ++(op->type == "reduce_sum" ? sums : others);
    }
  }
  return {.is_sum = sums > 0 && others == 0 && terms.empty()};
}

}  // namespace scull::core
