#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/memory_use.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

using Buffer = proto::Plan::Buffer;

constexpr size_t kBuffersInText = 30;

const char* NameOf(Buffer::Kind kind) {
  constexpr std::array kNames = {"temporary", "parameter", "feed", "result", "constant"};
  return kNames[static_cast<size_t>(kind) < kNames.size() ? kind : 0];
}

std::string NodeText(const proto::Plan& plan, uint32_t index) {
  const proto::Plan::Node& node = plan.nodes(static_cast<int>(index));
  return node.origins().empty() ? node.name() : fmt::format("{} (op {})", node.name(), node.origins(0).op_index());
}

Table TensorsTable(const MemoryUse& use) {
  const proto::Plan& plan = *use.plan;
  std::vector<const Buffer*> alive;
  for (const Buffer& buffer : plan.buffers()) {
    if (IsAliveAt(buffer, use.peak_node)) alive.push_back(&buffer);
  }
  std::ranges::stable_sort(alive, std::greater(), &Buffer::bytes);
  Table table{"tensors",
              "",
              {{"bytes", "Bytes", Unit::kCount},
               {"share", "Share", Unit::kShare},
               {"kind", "Kind"},
               {"name", "Tensor"},
               {"", "Type"},
               {"dtype"},
               {"shape"},
               {"producer", "Producer"},
               {"last_reader", "Last reader"}},
              {},
              kBuffersInText};
  uint64_t tail_bytes = 0;
  for (const Buffer* buffer : alive) {
    const proto::Plan::Value& value = plan.values(static_cast<int>(buffer->value()));
    const bool is_given = buffer->kind() == Buffer::PARAMETER || buffer->kind() == Buffer::FEED;
    tail_bytes += table.rows.size() >= kBuffersInText ? buffer->bytes() : 0;
    table.rows.push_back({buffer->bytes(),
                          Share(static_cast<double>(buffer->bytes()), static_cast<double>(use.peak_bytes())),
                          NameOf(buffer->kind()), value.name(), value.dtype() + ShapeText(value), value.dtype(),
                          ShapeText(value), is_given ? TableCell() : TableCell(NodeText(plan, buffer->first_node())),
                          buffer->kind() == Buffer::RESULT ? "the caller" : NodeText(plan, buffer->last_node())});
  }
  if (alive.size() > kBuffersInText)
    table.tail = fmt::format("... and {} bytes in {} more", tail_bytes, alive.size() - kBuffersInText);
  return table;
}

Table MemoryKindsTable(const MemoryUse& use) {
  std::map<Buffer::Kind, uint64_t> bytes;
  for (const Buffer& buffer : use.plan->buffers())
    bytes[buffer.kind()] += IsAliveAt(buffer, use.peak_node) ? buffer.bytes() : 0;
  Table table{"by_kind", "", {{"kind", "Kind"}, {"bytes", "In use", Unit::kBytes}}};
  for (const auto& [kind, sum] : bytes) table.rows.push_back({NameOf(kind), sum});
  return table;
}

}  // namespace

View MemoryView(const Analysis& analysis) {
  const std::optional<MemoryUse> use = HighestMemoryUse(analysis);
  if (!use)
    return {.missing = analysis.plans.empty() ? NoPlanText(analysis, "memory")
                                              : "This timeline does not describe its plans' memory."};
  const proto::Plan& plan = *use->plan;
  uint64_t cache_bytes = 0;
  for (const ProfileFile& file : analysis.files) {
    for (const auto& [id, other] : file.timeline().plans()) cache_bytes = std::max(cache_bytes, other.cache_bytes());
  }
  const auto sized = [](uint64_t bytes) { return FormatBytes(static_cast<double>(bytes)); };
  View view{.lines = {fmt::format("{}, fed {}.", plan.program(),
                                  plan.feeds().empty() ? "nothing" : TensorsText(plan, plan.feeds())),
                      fmt::format("At the peak, {} bytes ({}) are in use, while {} runs.", use->peak_bytes(),
                                  sized(use->peak_bytes()), NodeText(plan, use->peak_node)),
                      fmt::format("Reserved: {} in the arena of temporaries and constants, and about {} in cached "
                                  "plans and packed weights.",
                                  sized(plan.arena_bytes()), sized(cache_bytes))},
            .facts = {{"peak_bytes", Unit::kBytes, use->peak_bytes()},
                      {"peak_op", Unit::kText, NodeText(plan, use->peak_node)},
                      {"arena_bytes", Unit::kBytes, plan.arena_bytes()},
                      {"cache_bytes", Unit::kBytes, cache_bytes}},
            .tables = {MemoryKindsTable(*use), TensorsTable(*use)}};
  const auto dynamic = std::count_if(plan.values().begin(), plan.values().end(),
                                     [](const proto::Plan::Value& value) { return value.dynamic(); });
  view.facts.push_back({"uncounted_tensors", Unit::kCount, dynamic});
  if (dynamic > 0)
    view.lines.push_back(
        fmt::format("Not counted: {} whose size depends on data, and what loops and branches hold within.",
                    Count(dynamic, "tensor")));
  if (plan.parallel())
    view.lines.emplace_back(
        "This is for program order. Branches that run side by side may hold more, up to the arena.");
  return view;
}

}  // namespace scull::core
