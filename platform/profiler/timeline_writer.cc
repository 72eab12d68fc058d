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

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

TimelineWriter::TimelineWriter(const std::string& path, const proto::Recording& recording)
    : file_(std::fopen(path.c_str(), "wbe")) {
  if (!file_) Fail("{}: cannot be written: {}; choose another path", Printable(path), LastSystemError());
  Write(kTimelineMagic);
  Write(BytesOf(kTimelineVersion));
  *definitions_.mutable_recording() = recording;
  Flush();
  start_ns_ = TicksToNanoseconds(Ticks());
}

uint64_t TimelineWriter::SinceStart(int64_t nanoseconds) const { return std::max<int64_t>(nanoseconds - start_ns_, 0); }

void TimelineWriter::TakeRecords(RecordedThread& thread) {
  thread.log.Drain([&](std::span<const Record> records) { Encode(StateOf(thread), records); });
  totals_.set_dropped(totals_.dropped() + thread.log.TakeDropped());
  if (thread.retired) threads_.erase(thread.serial);
}

TimelineWriter::ThreadState& TimelineWriter::StateOf(const RecordedThread& thread) {
  const auto [entry, is_new] = threads_.try_emplace(thread.serial);
  if (is_new) {
    entry->second.id = thread_count_++;
    proto::Definitions::Thread& definition = *definitions_.add_threads();
    definition.set_id(entry->second.id);
    definition.set_name(thread.name);
    definition.set_system_id(thread.system_id);
  }
  return entry->second;
}

void TimelineWriter::Encode(ThreadState& state, std::span<const Record> records) {
  // Copies, which stay in registers though the loop stores bytes. It has to keep up with a thread that only records.
  ThreadState thread = state;
  const TickScale scale = TickScale::Get();
  const int64_t start_ns = start_ns_;
  NameId last_name = kEndRecord;

  proto::Events& chunk = events_.emplace_back();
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
      if (std::exchange(last_name, record.name) != record.name) DefineName(record.name);
      out = PutVarint(record.name, PutVarint(head | (record.detail != 0 ? kBeginWithDetailTag : kBeginTag), out));
      if (record.detail == 0) continue;
      const auto change = static_cast<int32_t>(record.detail - last_detail);
      out = PutVarint(google::protobuf::internal::WireFormatLite::ZigZagEncode32(change), out);
      last_detail = record.detail;
    }
  }
  state = thread;
  chunk.set_records(reinterpret_cast<const char*>(encoded_.data()), out - encoded_.data());
  totals_.set_recorded(totals_.recorded() + begun);
}

void TimelineWriter::DefineName(NameId name) {
  if (name >= name_is_defined_.size()) name_is_defined_.resize(name + 1);
  if (name_is_defined_[name]) return;
  name_is_defined_[name] = true;
  const Name found = LookUpName(name);
  proto::EventName& definition = *definitions_.add_names();
  definition.set_id(name);
  definition.set_text(found.text);
  definition.set_kind(static_cast<proto::EventName::Kind>(found.kind));
}

void TimelineWriter::AddPlan(proto::Plan plan) { *definitions_.add_plans() = std::move(plan); }

void TimelineWriter::AddDeviceActivity(const DeviceActivityBatch& batch) {
  totals_.set_device_dropped(totals_.device_dropped() + batch.dropped);
  for (const DeviceActivity& activity : batch.activities) {
    proto::DeviceActivities::Activity& out = *activities_.add_activities();
    out.set_kind(static_cast<proto::DeviceActivities::Activity::Kind>(activity.kind));
    out.set_name(activity.name);
    out.set_launch(activity.launch);
    out.set_device(activity.device);
    out.set_stream(activity.stream);
    out.set_start_ns(SinceStart(activity.start_ns));
    out.set_end_ns(SinceStart(activity.end_ns));
    out.set_bytes(activity.bytes);
  }
}

void TimelineWriter::Flush() {
  if (definitions_.ByteSizeLong() > 0) WriteChunk(proto::CHUNK_DEFINITIONS, definitions_);
  for (const proto::Events& chunk : events_) WriteChunk(proto::CHUNK_EVENTS, chunk);
  if (activities_.activities_size() > 0) WriteChunk(proto::CHUNK_DEVICE_ACTIVITY, activities_);
  if (!events_.empty() && !totals_.stopped()) {
    totals_.set_time_ns(SinceStart(TicksToNanoseconds(Ticks())));
    WriteChunk(proto::CHUNK_TOTALS, totals_);
  }
  if (totals_.stopped()) WriteChunk(proto::CHUNK_TOTALS, totals_);
  definitions_.Clear();
  events_.clear();
  activities_.Clear();
  if (write_error_.empty() && std::fflush(file_.get()) != 0) write_error_ = LastSystemError();
}

void TimelineWriter::Finish(SortKey sorted_key, uint64_t stop_ticks) {
  totals_.set_stopped(true);
  totals_.set_sorted_key(Spelling(sorted_key));
  totals_.set_time_ns(SinceStart(TicksToNanoseconds(stop_ticks)));
  Flush();
}

void TimelineWriter::WriteChunk(proto::ChunkKind kind, const google::protobuf::MessageLite& message) {
  const std::string payload = message.SerializeAsString();
  const ChunkHeader header{static_cast<uint32_t>(kind), static_cast<uint32_t>(payload.size()),
                           ChunkChecksum(kind, payload)};
  Write(BytesOf(header));
  Write(payload);
}

void TimelineWriter::Write(std::string_view bytes) {
  if (write_error_.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    write_error_ = LastSystemError();
  }
}

}  // namespace scull::core::profiler
