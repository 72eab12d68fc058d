#include "framework/plan/plan.h"

#include "platform/error.h"
#include "platform/profiler/recording.h"
#include "platform/text.h"

namespace scull::core {
namespace {

std::string DescribeSource(const PlanTemplate& common, const std::vector<int>& producers, ValueId value) {
  // Looks through the copies and conversions that passes have added.
  while (producers[value] >= 0 && common.provenance[producers[value]].origins.empty()) {
    if (common.calls[producers[value]].inputs[0].empty()) return "never written";
    value = common.calls[producers[value]].inputs[0][0];
  }
  if (producers[value] >= 0) {
    const int op = common.provenance[producers[value]].origins.back();
    return fmt::format("written by op {} ({})", op, Printable((*common.ops)[op].type));
  }
  if (common.values[value].kind != ValueKind::kFeed) return "parameter";
  return common.block == 0 ? "feed" : "from outside the block";
}

}  // namespace

Plan::~Plan() {
  const uint64_t recorded = recorded_as;
  if (recorded != 0 && !is_recorded_in_full && recorded >> 32 == profiler::RecordingSerial())
    profiler::RetirePlan(static_cast<uint32_t>(recorded));
}

RecordedPlans::~RecordedPlans() {
  if (full.empty() || serial != profiler::RecordingSerial()) return;
  for (const auto& [instruction_of, first_node_id] : full) profiler::RetirePlan(first_node_id);
}

std::vector<int> PlanTemplate::Producers() const {
  std::vector<int> producers(values.size(), -1);
  for (int call = 0; call < std::ssize(calls); ++call) {
    for (const ValueId value : calls[call].outputs.all()) producers[value] = call;
  }
  return producers;
}

void PlanTemplate::Locate(Error& error, int call, std::span<const TensorType> types) const {
  const Provenance& from = provenance[call];
  const OpDesc* op = from.origins.empty() ? nullptr : &(*ops)[from.origins[0]];
  const std::string place =
      op != nullptr ? PlaceOfOp(path, block, from.origins[0], *op) : Printable(path) + ", " + from.name;
  error.Amend([&](Error::Details& details) {
    if (calls[call].block >= 0) return details.within.push_back(place);  // The op that failed is within the block.
    if (!details.place.empty()) return;
    details.place = place;
    if (op != nullptr) details.source_line = op->source_line;
    const std::vector<int> producers = Producers();
    for (int slot = 0; slot < calls[call].inputs.size(); ++slot) {
      for (const ValueId value : calls[call].inputs[slot]) {
        details.operands.push_back({calls[call].def->inputs[slot].name, values[value].name, types[value].ToString(),
                                    DescribeSource(*this, producers, value)});
      }
    }
  });
}

}  // namespace scull::core
