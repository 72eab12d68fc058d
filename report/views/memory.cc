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

constexpr std::array kBufferKinds = {"temporary", "parameter", "feed", "result", "constant", "packed"};

size_t KindOf(const Buffer& buffer) {
  constexpr size_t kPacked = kBufferKinds.size() - 1;
  return buffer.packed() ? kPacked : static_cast<size_t>(buffer.kind()) < kPacked ? buffer.kind() : 0;
}

std::string Sized(uint64_t bytes) { return FormatBytes(static_cast<double>(bytes)); }

std::string FeedsText(const proto::Plan& plan) {
  return plan.feeds().empty() ? "nothing" : TensorsText(plan, plan.feeds());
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
                          kBufferKinds[KindOf(*buffer)], value.name(), value.dtype() + ShapeText(value), value.dtype(),
                          ShapeText(value), is_given ? TableCell() : TableCell(NodeText(plan, buffer->first_node())),
                          buffer->kind() == Buffer::RESULT ? "the caller" : NodeText(plan, buffer->last_node())});
  }
  if (alive.size() > kBuffersInText)
    table.tail = fmt::format("... and {} bytes in {} more", tail_bytes, alive.size() - kBuffersInText);
  return table;
}

Table MemoryKindsTable(const MemoryUse& use) {
  std::map<size_t, uint64_t> bytes;
  for (const Buffer& buffer : use.plan->buffers())
    bytes[KindOf(buffer)] += IsAliveAt(buffer, use.peak_node) ? buffer.bytes() : 0;
  Table table{"by_kind", "", {{"kind", "Kind"}, {"bytes", "In use", Unit::kBytes}}};
  for (const auto& [kind, sum] : bytes) table.rows.push_back({kBufferKinds[kind], sum});
  return table;
}

Table MemoryModelsTable(const ProcessMemory& process) {
  Table table{"by_model",
              "",
              {{"model", "Model"},
               {"total_bytes", "Needs", Unit::kBytes},
               {"parameter_bytes", "Parameters", Unit::kBytes},
               {"packed_bytes", "Packed weights", Unit::kBytes},
               {"plan_bytes", "Plans", Unit::kBytes},
               {"step_bytes", "Largest step", Unit::kBytes},
               {"feeds", "Fed"}}};
  for (const ModelMemory& memory : process.models) {
    const proto::Plan& plan = *memory.largest.plan;
    const auto if_known = [&](uint64_t bytes) { return plan.scope() != 0 ? TableCell(bytes) : TableCell(); };
    table.rows.push_back({memory.model != nullptr ? memory.model->name : plan.program(), memory.total_bytes(),
                          memory.parameter_bytes, if_known(memory.packed_bytes), if_known(memory.plan_bytes),
                          memory.step_bytes, FeedsText(plan)});
  }
  return table;
}

std::string TotalText(const ProcessMemory& process) {
  const bool is_one = process.models.size() == 1;
  return fmt::format("{} about {}{}. The process also holds its code, the kernels' scratch memory and its own data.",
                     is_one ? "The model needs" : fmt::format("The {} models need", process.models.size()),
                     Sized(process.total_bytes), is_one ? "" : " if they take turns");
}

}  // namespace

View MemoryView(const Analysis& analysis) {
  const ProcessMemory process = MemoryByModel(analysis);
  if (process.models.empty())
    return {.missing = analysis.plans.empty() || !analysis.is_native()
                           ? NoPlanText(analysis, "memory")
                           : "This timeline does not describe its plans' memory."};
  const ModelMemory& highest =
      *std::ranges::max_element(process.models, {}, [](const ModelMemory& each) { return each.largest.peak_bytes(); });
  const MemoryUse& use = highest.largest;
  const proto::Plan& plan = *use.plan;
  const bool is_one = process.models.size() == 1;
  View view{.lines = {TotalText(process),
                      fmt::format("Below is the largest plan, of {}, fed {}.{}",
                                  highest.model != nullptr ? highest.model->name : plan.program(), FeedsText(plan),
                                  is_one ? "" : " --model=NAME shows another model's."),
                      fmt::format("At its peak, {} bytes ({}) are in use, while {} runs. Its arena of temporaries and "
                                  "constants is {}.",
                                  use.peak_bytes(), Sized(use.peak_bytes()), NodeText(plan, use.peak_node),
                                  Sized(plan.arena_bytes()))},
            .facts = {{"total_bytes", Unit::kBytes, process.total_bytes},
                      {"peak_bytes", Unit::kBytes, use.peak_bytes()},
                      {"peak_op", Unit::kText, NodeText(plan, use.peak_node)},
                      {"arena_bytes", Unit::kBytes, plan.arena_bytes()},
                      {"cache_bytes", Unit::kBytes, plan.scope() != 0 ? highest.plan_bytes : plan.cache_bytes()}},
            .tables = {MemoryModelsTable(process), MemoryKindsTable(use), TensorsTable(use)}};
  if (plan.scope() == 0)
    view.lines.emplace_back("Not counted: packed weights and plans, which this timeline does not tell apart.");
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
