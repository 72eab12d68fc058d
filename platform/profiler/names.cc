#include "platform/profiler/names.h"

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>

#include "platform/fork.h"
#include "platform/profiler/well_known.h"

namespace scull::core::profiler {
namespace {

constexpr size_t kTableLimitBytes = size_t{64} << 20;
constexpr size_t kEntryOverheadBytes = 96;

struct Entry {
  Name name;
  NameId id;
};

struct NameTable {
  NameTable() { HoldAcrossFork(mutex); }

  std::mutex mutex;
  std::deque<Entry> entries;  // Never move, so the views and pointers into them stay good.
  std::map<EventKind, std::unordered_map<std::string_view, const Entry*>> by_kind;
  size_t bytes = 0;
};

NameTable& Table() {
  static auto* const table = new NameTable;  // Threads may record while the process exits.
  return *table;
}

const Entry& FindOrAdd(std::string_view text, EventKind kind) {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  auto& index = table.by_kind[kind];
  if (kind == EventKind::kRange && table.bytes > kTableLimitBytes && !index.contains(text)) text = "(too many names)";
  if (const auto found = index.find(text); found != index.end()) return *found->second;
  table.bytes += text.size() + kEntryOverheadBytes;
  table.entries.push_back({{std::string(text), kind}, static_cast<NameId>(kFirstNameId + table.entries.size())});
  const Entry& entry = table.entries.back();
  index.emplace(entry.name.text, &entry);
  return entry;
}

}  // namespace

NameId Intern(std::string_view text, EventKind kind) {
  // Spares the lock for callers that pass the same text each time.
  thread_local std::array<const Entry*, 64> recent{};
  const Entry*& entry = recent[std::hash<std::string_view>()(text) % recent.size()];
  if (entry == nullptr || entry->name.kind != kind || entry->name.text != text) entry = &FindOrAdd(text, kind);
  return entry->id;
}

NameId StepName() {
  static const NameId kStep = Intern(kStepName, EventKind::kStep);
  return kStep;
}

Name LookUpName(NameId id) {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  return table.entries.at(id - kFirstNameId).name;
}

}  // namespace scull::core::profiler
