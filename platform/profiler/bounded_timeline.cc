#include "platform/profiler/bounded_timeline.h"

#include <fmt/core.h>

#include "platform/text.h"

namespace scull::core::profiler {
namespace {

constexpr uint64_t kMostRingBytes = uint64_t{32} << 20;

}  // namespace

BoundedTimeline::BoundedTimeline(const std::string& path, const proto::Recording& recording, const int64_t& start_ns,
                                 uint64_t limit_bytes)
    : limit_bytes_(limit_bytes), ring_(path, recording, start_ns, std::min(limit_bytes, kMostRingBytes), 0) {
  ReplaceTimeline(path, [&](const std::string& staging_path) { writer_.emplace(staging_path, recording, start_ns); });
  read_back_.emplace(*writer_, start_ns, ring_);
}

void BoundedTimeline::AddRecords(const ThreadIdentity& thread, std::span<const Record> records) {
  Current().AddRecords(thread, records);
}

void BoundedTimeline::AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) {
  Current().AddAggregate(thread, rows);
}

void BoundedTimeline::RetireThread(const ThreadIdentity& thread) {
  Current().RetireThread(thread);
  if (read_back_ && write_error().empty()) read_back_->NoteRetiredThread(thread.serial);
}

void BoundedTimeline::RetirePlan(uint32_t first_node_id) {
  Current().RetirePlan(first_node_id);
  if (read_back_ && write_error().empty()) read_back_->NoteRetiredPlan(first_node_id);
}

void BoundedTimeline::Flush(const proto::Totals& totals) {
  if (writer_) {
    writer_->Flush(totals);
    const uint64_t bytes = writer_->bytes_written();
    if (!write_error().empty() || 2 * bytes <= limit_bytes_) return;
    if (totals.stopped() && bytes <= limit_bytes_) return;
    if (!read_back_->Advance(std::min(2 * bytes - limit_bytes_, bytes), [this] { ring_.Trim(); })) {
      return writer_->GiveUp("something else has changed the file");
    }
    if (bytes <= limit_bytes_) return;
    read_back_.reset();
    writer_.reset();
  }
  proto::Totals noted = totals;
  noted.add_notices(
      fmt::format("The timeline passed its limit of {}, so it keeps the newest events and the totals of all. Set "
                  "SCULL_MAX_TIMELINE_MIB to raise the limit.",
                  FormatBytes(static_cast<double>(limit_bytes_))));
  ring_.Flush(noted);
}

}  // namespace scull::core::profiler
