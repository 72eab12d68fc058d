#include "platform/profiler/ring.h"

#include <filesystem>

#include "platform/error.h"
#include "platform/profiler/timeline_writer.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

// A limit that every step passes must not keep a core and the disk busy.
constexpr uint64_t kLeastDumpGapNs = 1'000'000'000;
// With the wait for the next flush, a crash then loses under a second.
constexpr uint64_t kWritePeriodNs = 800'000'000;

std::string DumpPath(const std::string& path, int number) { return fmt::format("{}.slow{}", path, number); }

}  // namespace

Ring::Ring(std::string path, proto::Recording recording, const int64_t& start_ns, size_t limit_bytes,
           int64_t slow_step_ns)
    : path_(std::move(path)),
      recording_(std::move(recording)),
      start_ns_(start_ns),
      limit_bytes_(limit_bytes),
      slow_step_ns_(slow_step_ns),
      totals_alone_(limit_bytes > 0 ? std::make_unique<Ring>(path_, recording_, start_ns, 0, 0) : nullptr) {}

Ring::Thread& Ring::ThreadOf(const ThreadIdentity& identity) {
  const auto [entry, is_new] = threads_.try_emplace(identity.serial);
  if (is_new) entry->second.identity = identity;
  return entry->second;
}

void Ring::Push(Item item, size_t bytes) {
  bytes_ += items_.emplace_back(std::move(item), bytes + sizeof(Item)).second;
}

void Ring::AddRecords(const ThreadIdentity& thread, std::span<const Record> records) {
  if (totals_alone_) totals_alone_->AddRecords(thread, records);
  Thread& known = ThreadOf(thread);
  if (slow_step_ns_ > 0) WatchSteps(known, records);
  Push(Records{thread.serial, {records.begin(), records.end()}}, records.size_bytes());
}

void Ring::AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) {
  if (totals_alone_) totals_alone_->AddAggregate(thread, rows);
  Push(Rows{ThreadOf(thread).identity.serial, {rows.begin(), rows.end()}}, rows.size_bytes());
}

void Ring::AddPlan(proto::Plan plan) {
  if (totals_alone_) totals_alone_->AddPlan(plan);
  const uint32_t first_node_id = plan.first_node_id();
  plans_[first_node_id] = std::move(plan);
}

void Ring::RetireThread(const ThreadIdentity& thread) {
  if (totals_alone_) totals_alone_->RetireThread(thread);
  Push(ThreadExit{thread.serial}, 0);
}

// From here on the plan serves only the events in the ring, and counts as part of it.
void Ring::RetirePlan(uint32_t first_node_id) {
  if (totals_alone_) totals_alone_->RetirePlan(first_node_id);
  if (const auto plan = plans_.find(first_node_id); plan != plans_.end())
    Push(PlanExit{first_node_id}, plan->second.SpaceUsedLong());
}

void Ring::AddDeviceActivity(const DeviceActivityBatch& batch) {
  size_t bytes = 0;
  for (const DeviceActivity& activity : batch.activities) bytes += sizeof(activity) + activity.name.size();
  Push(batch, bytes);
}

void Ring::WatchSteps(Thread& thread, std::span<const Record> records) {
  const NameId step = StepName();
  for (const Record& record : records) {
    if (record.name >= kFirstNameId) thread.open.push_back(record);
    if (record.name != kEndRecord || thread.open.empty()) continue;
    if (thread.open.back().name == step && record.detail != static_cast<uint32_t>(StepKind::kCold)) {
      const int64_t ns = TicksToNanoseconds(record.ticks) - TicksToNanoseconds(thread.open.back().ticks);
      slow_steps_ += ns > slow_step_ns_ ? 1 : 0;
      if (ns > slow_step_ns_) slowest_undumped_ns_ = std::max(slowest_undumped_ns_, ns);
    }
    thread.open.pop_back();
  }
}

void Ring::Evict(const Item& item) {
  if (const auto* records = std::get_if<Records>(&item)) {
    Aggregate& aggregate = threads_.at(records->thread).evicted;
    for (const Record& record : records->records) aggregate.Add(record);
  } else if (const auto* rows = std::get_if<Rows>(&item)) {
    threads_.at(rows->thread).evicted.Add(rows->rows);
  } else if (const auto* batch = std::get_if<DeviceActivityBatch>(&item)) {
    evicted_activities_ += batch->activities.size();
  } else if (const auto* plan = std::get_if<PlanExit>(&item)) {
    plans_.erase(plan->first_node_id);
  } else if (const auto thread = threads_.extract(std::get<ThreadExit>(item).thread)) {
    exited_threads_.Add(thread.mapped().evicted.rows());
  }
}

void Ring::Trim() {
  if (totals_alone_) totals_alone_->Trim();
  // A slow step that waits for its dump may stretch the ring, to twice its size.
  for (const size_t limit = limit_bytes_ * (slowest_undumped_ns_ > 0 ? 2 : 1); bytes_ > limit; items_.pop_front()) {
    Evict(items_.front().first);
    bytes_ -= items_.front().second;
  }
}

void Ring::Flush(const proto::Totals& totals) {
  const auto has_passed = [&](std::optional<uint64_t> since_ns, uint64_t ns) {
    return !since_ns || totals.time_ns() - *since_ns >= ns;
  };
  if (slowest_undumped_ns_ > 0 && (has_passed(last_dump_ns_, kLeastDumpGapNs) || totals.stopped()))
    DumpSlowStep(totals);
  Trim();
  if (!totals.stopped() && totals_alone_) return totals_alone_->Flush(totals);
  if (!totals.stopped() && (path_.empty() || !has_passed(last_write_ns_, kWritePeriodNs))) return;
  last_write_ns_ = totals.time_ns();
  proto::Totals noted = totals;
  if (dumps_ > 0)
    noted.add_notices(fmt::format("{} passed the latency limit. The latest dump is {}.", Count(slow_steps_, "step"),
                                  DumpPath(path_, dumps_)));
  if (OpenFile written = TryToWriteFile(path_, noted)) file_ = std::move(written);
}

void Ring::DumpSlowStep(proto::Totals totals) {
  totals.add_notices(fmt::format("This was written because a step took {}, over the limit of {}.",
                                 FormatTime(static_cast<double>(std::exchange(slowest_undumped_ns_, 0))),
                                 FormatTime(static_cast<double>(slow_step_ns_))));
  totals.set_stopped(true);
  last_dump_ns_ = totals.time_ns();
  TryToWriteFile(DumpPath(path_, ++dumps_), totals);
  std::error_code ignored;
  if (dumps_ > kDumpsKept) std::filesystem::remove(DumpPath(path_, dumps_ - kDumpsKept), ignored);
}

void Ring::WriteTo(TimelineSink& writer, proto::Totals totals) const {
  for (const auto& [first_node_id, plan] : plans_) writer.AddPlan(plan);
  for (const auto& [serial, thread] : threads_) {
    writer.AddAggregate(thread.identity, thread.evicted.rows());
    for (const Record& begun : thread.evicted.open()) writer.AddRecords(thread.identity, {&begun, 1});
  }
  writer.AddAggregate({.name = "threads that have exited"}, exited_threads_.rows());
  for (const auto& [item, bytes] : items_) {
    if (const auto* records = std::get_if<Records>(&item))
      writer.AddRecords(threads_.at(records->thread).identity, records->records);
    if (const auto* rows = std::get_if<Rows>(&item))
      writer.AddAggregate(threads_.at(rows->thread).identity, rows->rows);
    if (const auto* batch = std::get_if<DeviceActivityBatch>(&item)) writer.AddDeviceActivity(*batch);
  }
  totals.set_device_dropped(totals.device_dropped() + evicted_activities_);
  writer.Flush(totals);
}

OpenFile Ring::WriteFile(const std::string& path, const proto::Totals& totals) const {
  OpenFile written;
  ReplaceTimeline(path, [&](const std::string& staging_path) {
    TimelineWriter writer(staging_path, recording_, start_ns_);
    WriteTo(writer, totals);
    if (!writer.write_error().empty()) Fail("{}{}", path.empty() ? "" : Printable(path) + ": ", writer.write_error());
    written = writer.file();
  });
  return written;
}

OpenFile Ring::TryToWriteFile(const std::string& path, const proto::Totals& totals) try {
  return WriteFile(path, totals);
} catch (const Error& error) {
  write_error_ = error.what();
  return {};
}

}  // namespace scull::core::profiler
