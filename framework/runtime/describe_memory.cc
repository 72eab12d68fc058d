#include <numeric>
#include <set>

#include "framework/runtime/record_plan.h"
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

  // A place in an arena, and the instruction that last reads what was there.
  std::set<std::tuple<Location::Region, size_t, int>> vacated;
  std::vector<std::pair<Described*, Location>> in_arena;
  for (int index = 0; index < std::ssize(buffers); ++index) {
    const Buffer& buffer = buffers[index];
    const size_t bytes = plan.common->ValueIn(index).is_dynamic ? 0 : plan.BytesOf(index);
    if (lives[index].last < 0 || bytes == 0 || (record.like() != 0 && buffer.kind == ValueKind::kState)) continue;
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
