#include "platform/profiler/aggregate.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/profiler/step_lengths.h"

namespace scull::core::profiler {
namespace {

// Each new shape brings new nodes. Past this, theirs are summed by name alone.
constexpr size_t kMostRowsByNode = 1 << 16;

}  // namespace

size_t Aggregate::Hash::operator()(const Key& key) const {
  size_t hash = static_cast<size_t>(key.parent);
  for (const size_t part : {key.name, key.node, key.outcome, static_cast<uint32_t>(key.length_class)})
    hash = hash * 1'000'003 + part;
  return hash;
}

int Aggregate::LengthClass(const Key& key, uint64_t ticks) {
  if (key.outcome == 0 || key.name != StepName()) return 0;
  return profiler::LengthClass(static_cast<double>(ticks) * TickScale::Get().nanoseconds_per_tick);
}

int Aggregate::Find(Key key) {
  if (rows_.size() >= kMostRowsByNode && key.name != StepName() && !index_.contains(key)) key.node = 0;
  const auto [entry, is_new] = index_.try_emplace(key, rows_.size());
  if (is_new) rows_.push_back({key});
  return entry->second;
}

void Aggregate::Count(int index, const Row& calls) {
  Row& row = rows_[index];
  row.calls += calls.calls;
  row.ticks += calls.ticks;
  row.min_ticks = std::min(row.min_ticks, calls.min_ticks);
  row.max_ticks = std::max(row.max_ticks, calls.max_ticks);
}

void Aggregate::Add(const Record& record) {
  if (record.name == kLaunchRecord || (record.name == kEndRecord && open_.empty())) return;
  if (record.name != kEndRecord) {
    open_rows_.push_back(Find({OpenRow(), record.name, record.detail}));
    open_.push_back(record);
    return;
  }
  const uint64_t ticks = std::max(record.ticks, open_.back().ticks) - open_.back().ticks;
  int row = OpenRow();
  if (record.detail != 0) {
    Key key = rows_[row].key;
    key.outcome = record.detail;
    key.length_class = LengthClass(key, ticks);
    row = Find(key);
  }
  Count(row, {.calls = 1, .ticks = ticks, .min_ticks = ticks, .max_ticks = ticks});
  open_.pop_back();
  open_rows_.pop_back();
}

void Aggregate::Add(std::span<const Row> rows) {
  std::vector<int> ours;
  for (const Row& row : rows) {
    Key key = row.key;
    key.parent = key.parent == kTop ? OpenRow() : ours[key.parent];
    Count(ours.emplace_back(Find(key)), row);
  }
}

std::vector<Aggregate::Row> Aggregate::TakeRows() {
  std::vector<Row> taken = rows_;
  for (Row& row : rows_) row = {row.key};
  return taken;
}

}  // namespace scull::core::profiler
