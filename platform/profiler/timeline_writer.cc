#include "platform/profiler/timeline_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#include "platform/error.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

constexpr size_t kLongestRecordBytes = 20;

uint8_t* PutVarint(uint64_t value, uint8_t* out) {
  return google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, out);
}

}  // namespace

void ReplaceTimeline(const std::string& path, FunctionRef<void(const std::string&)> write) {
  if (path.empty()) return write(OpenFile::Unnamed().Path());
  AtomicFile file(path);
  write(file.staging_path());
  file.Commit();
}

TimelineWriter::TimelineWriter(const std::string& path, const proto::Recording& recording, const int64_t& start_ns)
    : file_(std::fopen(path.c_str(), "wbe")), start_ns_(start_ns) {
  if (!file_) Fail("{}: cannot be written: {}; choose another path", Printable(path), LastSystemError());
  readable_ = OpenFile(path);
  std::setvbuf(file_.get(), nullptr, _IONBF, 0);  // Or a forked child would write the buffer again as it exits.
  Write(FileHeader());
  *definitions_.mutable_recording() = recording;
  Flush({});
}

uint64_t TimelineWriter::SinceStart(int64_t nanoseconds) const { return std::max<int64_t>(nanoseconds - start_ns_, 0); }

TimelineWriter::ThreadState& TimelineWriter::StateOf(const ThreadIdentity& thread) {
  const auto [entry, is_new] = threads_.try_emplace(thread.serial);
  if (is_new) {
    entry->second.id = static_cast<uint32_t>(serials_.size());
    serials_.push_back(thread.serial);
    proto::Definitions::Thread& definition = *definitions_.add_threads();
    definition.set_id(entry->second.id);
    definition.set_name(thread.name);
    definition.set_system_id(thread.system_id);
    definition.set_lane(thread.lane);
  }
  return entry->second;
}

void TimelineWriter::AddRecords(const ThreadIdentity& identity, std::span<const Record> records) {
  ThreadState& state = StateOf(identity);
  // Copies, which stay in registers though the loop stores bytes. It has to keep up with a thread that only records.
  ThreadState thread = state;
  const TickScale scale = TickScale::Get();
  const int64_t start_ns = start_ns_;
  const NameId step = StepName();

  proto::Events chunk;
  chunk.set_thread(thread.id);
  chunk.set_base_ns(thread.last_ns);
  encoded_.resize(ThreadLog::kBlockRecords * kLongestRecordBytes);
  uint8_t* out = encoded_.data();
  uint32_t last_detail = 0;
  uint64_t begun = 0;
  for (const Record& record : records) {
    if (record.name == kEndRecord && thread.depth == 0) continue;  // It began before this recording did.
    // Cores' counters can differ by a few ticks, and a thread's time must not run backwards.
    const uint64_t now =
        std::max<int64_t>(scale.ToNanoseconds(record.ticks) - start_ns, static_cast<int64_t>(thread.last_ns));
    const uint64_t head = (now - thread.last_ns) << kTagBits;
    thread.last_ns = now;
    if (record.name == kEndRecord) {
      --thread.depth;
      out = PutVarint(head | (record.detail != 0 ? kEndWithOutcomeTag : kEndTag), out);
      if (record.detail != 0) out = PutVarint(record.detail, out);
    } else if (record.name == kLaunchRecord) {
      out = PutVarint(record.detail, PutVarint(head | kLaunchTag, out));
    } else {
      ++thread.depth;
      ++begun;
      if (!IsDefined(record.name)) DefineName(record.name);
      out = PutVarint(record.name, PutVarint(head | (record.detail != 0 ? kBeginWithDetailTag : kBeginTag), out));
      if (record.detail == 0) continue;
      if (record.name == step && !IsDefined(record.detail)) DefineName(record.detail);
      const auto change = static_cast<int32_t>(record.detail - last_detail);
      out = PutVarint(google::protobuf::internal::WireFormatLite::ZigZagEncode32(change), out);
      last_detail = record.detail;
    }
  }
  state = thread;
  chunk.set_records(reinterpret_cast<const char*>(encoded_.data()), out - encoded_.data());
  Hold(proto::CHUNK_EVENTS, chunk);
  recorded_ += begun;
}

void TimelineWriter::AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) {
  if (rows.empty()) return;
  const double scale = TickScale::Get().nanoseconds_per_tick;
  const auto ns_of = [&](uint64_t ticks) { return static_cast<uint64_t>(static_cast<double>(ticks) * scale); };
  proto::Tally chunk;
  chunk.set_thread(StateOf(thread).id);
  for (const Aggregate::Row& row : rows) {
    DefineName(row.key.name);
    if (row.key.name == StepName() && row.key.node != 0) DefineName(row.key.node);
    proto::Tally::Row& out = *chunk.add_rows();
    out.set_parent(row.key.parent + 1);
    out.set_name(row.key.name);
    out.set_node(row.key.node);
    out.set_outcome(row.key.outcome);
    out.set_calls(row.calls);
    out.set_total_ns(ns_of(row.ticks));
    out.set_min_ns(ns_of(std::min(row.min_ticks, row.max_ticks)));
    out.set_max_ns(ns_of(row.max_ticks));
  }
  Hold(proto::CHUNK_TALLY, chunk);
}

void TimelineWriter::AddPlan(proto::Plan plan) {
  if (plan.model() != 0) DefineName(plan.model());
  *definitions_.add_plans() = std::move(plan);
}

void TimelineWriter::DefineName(NameId name) {
  if (name >= name_is_defined_.size()) name_is_defined_.resize(name + 1);
  if (name_is_defined_[name]) return;
  name_is_defined_[name] = true;
  const Name found = LookUpName(name);
  proto::EventName& definition = *definitions_.add_names();
  definition.set_id(name);
  const size_t end = found.kind == EventKind::kModel ? found.text.find('\0') : std::string::npos;
  definition.set_text(found.text.substr(0, end));
  if (end != std::string::npos) definition.set_path(found.text.substr(end + 1));
  definition.set_kind(static_cast<proto::EventName::Kind>(found.kind));
}

void TimelineWriter::AddDeviceActivity(const DeviceActivityBatch& batch) {
  proto::DeviceActivities chunk;
  for (const DeviceActivity& activity : batch.activities) {
    proto::DeviceActivities::Activity& out = *chunk.add_activities();
    out.set_kind(static_cast<proto::DeviceActivities::Activity::Kind>(activity.kind));
    out.set_name(activity.name);
    out.set_launch(activity.launch);
    out.set_device(activity.device);
    out.set_stream(activity.stream);
    out.set_start_ns(SinceStart(activity.start_ns));
    out.set_end_ns(SinceStart(activity.end_ns));
    out.set_bytes(activity.bytes);
  }
  if (!batch.activities.empty()) Hold(proto::CHUNK_DEVICE_ACTIVITY, chunk);
}

void TimelineWriter::Flush(const proto::Totals& totals) {
  if (definitions_.ByteSizeLong() > 0) Write(ChunkOf(proto::CHUNK_DEFINITIONS, definitions_.SerializeAsString()));
  if (!held_chunks_.empty() || totals.stopped()) HoldTotals(totals);
  Write(held_chunks_);
  definitions_.Clear();
  held_chunks_.clear();
  if (write_error_.empty() && std::fflush(file_.get()) != 0) write_error_ = LastSystemError();
}

// A flush with no events writes no totals, so after a quiet spell the file's clock is behind.
OpenFile TimelineWriter::Snapshot(const proto::Totals& totals) {
  HoldTotals(totals);
  Write(std::exchange(held_chunks_, {}));
  Require(write_error_.empty(), "the timeline could not be written: {}; make room, and record again", write_error_);
  return readable_;
}

void TimelineWriter::HoldTotals(proto::Totals totals) {
  totals.set_recorded(recorded_);
  Hold(proto::CHUNK_TOTALS, totals);
}

void TimelineWriter::Hold(proto::ChunkKind kind, const google::protobuf::MessageLite& message) {
  held_chunks_ += ChunkOf(kind, message.SerializeAsString());
}

void TimelineWriter::Write(std::string_view bytes) {
  bytes_written_ += bytes.size();
  if (write_error_.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    write_error_ = LastSystemError();
  }
}

}  // namespace scull::core::profiler
