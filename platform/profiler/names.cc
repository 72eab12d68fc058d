#include "platform/profiler/names.h"

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "platform/os/fork.h"
#include "platform/profiler/well_known.h"

namespace scull::core::profiler {
namespace {

constexpr size_t kTableLimitBytes = size_t{64} << 20;
constexpr size_t kEntryOverheadBytes = 96;
constexpr size_t kRecentNames = 16;

struct Entry {
  Name name;
  NameId id;
};

constexpr std::string_view kTooMany = "(too many names)";

struct RecordingNames {
  std::unordered_map<std::string_view, NameId> ids;
  size_t bytes = 0;
};

struct NameTable {
  NameTable() { HoldAcrossFork(mutex); }

  std::mutex mutex;
  std::deque<Entry> entries;  // Never move, so the views and pointers into them stay good.
  std::map<EventKind, std::unordered_map<std::string_view, const Entry*>> by_kind;
  size_t bytes = 0;

  RecordingNames current;
  RecordingNames last;  // A thread may have looked one up just before this recording began.
  std::vector<NameId> free_ids;
  std::atomic<uint32_t> renewals = 0;
};

NameTable& Table() {
  static auto* const table = new NameTable;  // Threads may record while the process exits.
  return *table;
}

const Entry& FindOrAdd(std::string_view text, EventKind kind) {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  auto& index = table.by_kind[kind];
  const bool is_users = kind == EventKind::kRange || kind == EventKind::kModel;
  if (is_users && table.bytes > kTableLimitBytes && !index.contains(text)) text = kTooMany;
  if (const auto found = index.find(text); found != index.end()) return *found->second;
  table.bytes += text.size() + kEntryOverheadBytes;
  table.entries.push_back({{std::string(text), kind}, static_cast<NameId>(kFirstNameId + table.entries.size())});
  const Entry& entry = table.entries.back();
  index.emplace(entry.name.text, &entry);
  return entry;
}

NameId FindOrAddForRecording(std::string_view text) {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  RecordingNames& names = table.current;
  if (names.bytes > kTableLimitBytes && !names.ids.contains(text)) text = kTooMany;
  if (const auto found = names.ids.find(text); found != names.ids.end()) return found->second;
  names.bytes += text.size() + kEntryOverheadBytes;
  if (table.free_ids.empty()) {
    table.free_ids.push_back(static_cast<NameId>(kFirstNameId + table.entries.size()));
    table.entries.push_back({{"", EventKind::kRange}, table.free_ids.back()});
  }
  Entry& entry = table.entries[table.free_ids.back() - kFirstNameId];
  table.free_ids.pop_back();
  entry.name.text = text;
  names.ids.emplace(entry.name.text, entry.id);
  return entry.id;
}

}  // namespace

NameId Intern(std::string_view text, EventKind kind) {
  // Spares the lock for callers that pass the same text each time.
  thread_local std::array<const Entry*, kRecentNames> recent{};
  const Entry*& entry = recent[std::hash<std::string_view>()(text) % recent.size()];
  if (entry == nullptr || entry->name.kind != kind || entry->name.text != text) entry = &FindOrAdd(text, kind);
  return entry->id;
}

NameId InternForRecording(std::string_view text) {
  // Another thread may be freeing the table's text, so these go by 64 bits of hash.
  thread_local std::array<size_t, 2 * kRecentNames> hashes{};
  thread_local std::array<NameId, 2 * kRecentNames> ids{};
  const size_t hash = std::hash<std::string_view>()(text) + Table().renewals.load(std::memory_order_relaxed);
  const size_t slot = hash % hashes.size();
  if (ids[slot] == 0 || hashes[slot] != hash) {
    ids[slot] = FindOrAddForRecording(text);
    hashes[slot] = hash;
  }
  return ids[slot];
}

void RenewRecordingNames() {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  const RecordingNames freed = std::exchange(table.last, std::exchange(table.current, {}));
  for (const auto& [text, id] : freed.ids) {
    std::string().swap(table.entries[id - kFirstNameId].name.text);
    table.free_ids.push_back(id);
  }
  ++table.renewals;
}

NameId CpuWaitName() {
  static const NameId kCpuWait = Intern(kCpuWaitName, EventKind::kDetail);
  return kCpuWait;
}

NameId StepName() {
  static const NameId kStep = Intern(kStepName, EventKind::kStep);
  return kStep;
}

NameId InternModel(std::string_view name, std::string_view path) {
  return Intern(std::string(name.substr(0, name.find('\0'))).append(1, '\0').append(path), EventKind::kModel);
}

Name LookUpName(NameId id) {
  NameTable& table = Table();
  const std::lock_guard lock(table.mutex);
  return table.entries.at(id - kFirstNameId).name;
}

}  // namespace scull::core::profiler
