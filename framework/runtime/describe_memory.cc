#include <numeric>
#include <set>

#include "framework/runtime/packed_weights.h"
#include "framework/runtime/record_plan.h"
#include "platform/os/float_mode.h"
#include "platform/text.h"
#include "proto/timeline.pb.h"

namespace scull::core {
namespace {

using Described = proto::Plan::Buffer;

Described::Kind KindOf(const Buffer& buffer) {
  if (buffer.kind == ValueKind::kState) return Described::PARAMETER;
  if (buffer.kind == ValueKind::kFeed) return Described::FEED;
  if (buffer.kind == ValueKind::kResult) return Described::RESULT;
  return buffer.is_kept ? Described::CONSTANT : Described::TEMPORARY;
}

// A plan is described before it first runs, so these two may have to foresee what packing will do.
bool IsReplacedByPackedWeights(const Plan& plan, const StateUse& state) {
  if (state.sole_reader < 0) return false;
  if (IsCurrent(plan.common->weights[state.sole_reader])) return state.variable->DataOn(nullptr) == nullptr;
  return state.variable->is_reloadable() && FlushesSubnormals() && plan.common->block == 0;
}

size_t BytesOncePacked(const Plan& plan, int index, size_t weight_bytes) {
  const Call& call = plan.common->calls[index];
  const bool expands =
      call.kernel->expand != nullptr && !call.is_dynamic && call.kernel->gains_from_expanding(plan.ContextOf(index));
  if (call.weights >= 0 && IsCurrent(plan.common->weights[call.weights]) && !expands)
    return plan.common->weights[call.weights].packed->memory.bytes();
  if (call.def->packed_bytes == nullptr || call.is_dynamic || call.on_device()) return weight_bytes;
  return call.def->packed_bytes(plan.ContextOf(index));
}

// Each is named after the first of the weights that it is made of.
void DescribePackedWeights(const Plan& plan, proto::Plan& record) {
  for (int index = 0; index < std::ssize(plan.common->calls); ++index) {
    const Call& call = plan.common->calls[index];
    if (call.kernel->pack == nullptr || call.RunsUnpacked(*call.kernel)) continue;
    std::vector<ValueId> weights;
    for (int slot = 0; slot < call.inputs.size(); ++slot) {
      if (call.def->inputs[slot].Is(kWeight)) std::ranges::copy(call.inputs[slot], std::back_inserter(weights));
    }
    size_t bytes = 0;
    for (const ValueId value : weights)
      bytes += plan.common->values[value].is_dynamic ? 0 : plan.inferred.types[value].bytes();
    if (bytes == 0 || (bytes = BytesOncePacked(plan, index, bytes)) == 0) continue;
    Described& described = *record.add_buffers();
    described.set_value(weights[0]);
    described.set_kind(Described::PARAMETER);
    described.set_packed(true);
    described.set_bytes(bytes);
    described.set_first_node(plan.instruction_of[index]);
    described.set_last_node(plan.instruction_of[index]);
  }
}

}  // namespace

void DescribeBuffers(const Plan& plan, proto::Plan& record) {
  const std::vector<Buffer>& buffers = plan.common->buffers;
  struct Life {
    int first = INT_MAX;
    int last = -1;
  };
  std::vector<Life> lives(buffers.size());
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Location& location = plan.locations[index];
    if (location.region == Location::kResult || location.is_hidden) continue;
    for (const int user : buffers[index].users) {
      Life& life = lives[location.base];
      life = {std::min(life.first, plan.instruction_of[user]), std::max(life.last, plan.instruction_of[user])};
    }
  }

  for (const StateUse& state : plan.common->states) {
    if (state.buffer >= 0 && (record.like() != 0 || IsReplacedByPackedWeights(plan, state))) lives[state.buffer] = {};
  }
  if (record.like() == 0) DescribePackedWeights(plan, record);

  // A place in an arena, and the instruction that last reads what was there.
  std::set<std::tuple<Location::Region, size_t, int>> vacated;
  std::vector<std::pair<Described*, Location>> in_arena;
  for (int index = 0; index < std::ssize(buffers); ++index) {
    const Buffer& buffer = buffers[index];
    const size_t bytes = plan.common->ValueIn(index).is_dynamic ? 0 : plan.BytesOf(index);
    if (lives[index].last < 0 || bytes == 0) continue;
    Described& described = *record.add_buffers();
    described.set_value(buffer.values[0]);
    described.set_kind(KindOf(buffer));
    described.set_bytes(bytes);
    described.set_first_node(lives[index].first);
    described.set_last_node(lives[index].last);
    if (!plan.plans_memory || described.kind() != Described::TEMPORARY) continue;
    const Location& location = in_arena.emplace_back(&described, plan.locations[index]).second;
    if (lives[index].first < lives[index].last) vacated.emplace(location.region, location.offset, lives[index].last);
  }
  for (const auto& [described, location] : in_arena)
    described->set_in_place(vacated.contains({location.region, location.offset, described->first_node()}));
}

std::vector<std::string> DescribeLargestTensors(const Plan& plan) {
  constexpr size_t kMostListed = 5;
  const std::vector<Buffer>& buffers = plan.common->buffers;
  const auto bytes_of = [&](int buffer) { return static_cast<double>(plan.BytesOf(buffer)); };
  std::vector<double> in_use(plan.common->calls.size() + 1);
  for (int index = 0; index < std::ssize(buffers); ++index) {
    if (buffers[index].kind != ValueKind::kTemporary) continue;
    in_use[buffers[index].users.front()] += bytes_of(index);
    in_use[buffers[index].users.back() + 1] -= bytes_of(index);
  }
  std::partial_sum(in_use.begin(), in_use.end(), in_use.begin());
  const auto peak = std::ranges::max_element(in_use) - in_use.begin();

  std::vector<int> alive;
  for (int index = 0; index < std::ssize(buffers); ++index) {
    const std::span<const int> users = buffers[index].users;
    if (buffers[index].kind != ValueKind::kTemporary || (users.front() <= peak && peak <= users.back()))
      alive.push_back(index);
  }
  std::ranges::stable_sort(alive, std::greater(), bytes_of);
  std::vector<std::string> lines = {"The largest tensors alive at the peak:"};
  for (const int index : std::span(alive).first(std::min(alive.size(), kMostListed))) {
    const Value& value = plan.common->ValueIn(index);
    const std::string writer = "written by " + plan.common->provenance[buffers[index].users.front()].name;
    const std::string source = value.kind == ValueKind::kState  ? "persistable"
                               : value.kind == ValueKind::kFeed ? "fed"
                                                                : writer;
    lines.push_back(fmt::format("{:>9}  {}  {}  {}", FormatBytes(bytes_of(index)), Quote(value.name),
                                plan.inferred.types[buffers[index].values[0]].ToString(), Printable(source)));
  }
  return lines;
}

}  // namespace scull::core
