#include <algorithm>
#include <set>

#include "framework/runtime/record_plan.h"
#include "proto/timeline.pb.h"

namespace scull::core {
namespace {

using Described = proto::Plan::Buffer;

Described::Kind KindOf(const Buffer& buffer) {
  switch (buffer.kind) {
    case ValueKind::kState:
      return Described::PARAMETER;
    case ValueKind::kFeed:
      return Described::FEED;
    case ValueKind::kResult:
      return Described::RESULT;
    default:
      return buffer.is_kept ? Described::CONSTANT : Described::TEMPORARY;
  }
}

}  // namespace

void DescribeBuffers(const Binding& binding, proto::Plan& plan) {
  const std::vector<Buffer>& buffers = binding.compiled->dependencies.buffers;
  const auto host_of = [&](int buffer) { return binding.memory ? binding.memory->hosts[buffer] : buffer; };
  struct Life {
    int first = INT_MAX;
    int last = -1;
  };
  std::vector<Life> lives(buffers.size());
  for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
    if (host_of(buffer) < 0 || binding.fusions.Hides(buffer)) continue;
    for (const int user : buffers[buffer].users) {
      Life& life = lives[host_of(buffer)];
      life = {std::min(life.first, binding.fusions.StepOf(user)), std::max(life.last, binding.fusions.StepOf(user))};
    }
  }

  std::set<std::pair<size_t, int>> vacated;  // An offset in the arena, and the step that last reads what was there.
  std::vector<std::pair<Described*, size_t>> in_arena;
  for (int index = 0; index < std::ssize(buffers); ++index) {
    const Buffer& buffer = buffers[index];
    const ValueId value = buffer.values[0];
    const size_t bytes = binding.compiled->graph.values[value].is_dynamic ? 0 : binding.inferred.types[value].bytes();
    if (lives[index].last < 0 || bytes == 0 || (plan.like() != 0 && buffer.kind == ValueKind::kState)) continue;
    Described& described = *plan.add_buffers();
    described.set_value(value);
    described.set_kind(KindOf(buffer));
    described.set_bytes(bytes);
    described.set_first_node(lives[index].first);
    described.set_last_node(lives[index].last);
    if (!binding.memory || described.kind() != Described::TEMPORARY) continue;
    in_arena.emplace_back(&described, binding.memory->offsets[index]);
    if (lives[index].first < lives[index].last) vacated.emplace(in_arena.back().second, lives[index].last);
  }
  for (const auto& [described, offset] : in_arena)
    described->set_in_place(vacated.contains({offset, described->first_node()}));
}

}  // namespace scull::core
