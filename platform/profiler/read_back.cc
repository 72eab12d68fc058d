#include "platform/profiler/read_back.h"

#include <unistd.h>

#include <cmath>
#include <utility>

#include "platform/os/clock.h"
#include "platform/profiler/record_reader.h"

namespace scull::core::profiler {
namespace {

uint64_t TicksOf(uint64_t length_ns) {
  return std::llround(static_cast<double>(length_ns) / TickScale::Get().nanoseconds_per_tick);
}

}  // namespace

ReadBack::ReadBack(const TimelineWriter& writer, const int64_t& start_ns, TimelineSink& sink)
    : writer_(writer), start_ns_(start_ns), sink_(sink), position_(FileHeader().size()) {}

bool ReadBack::Advance(uint64_t position, FunctionRef<void()> between_rounds) {
  while (position_ < position) {
    if (!ReadChunk(between_rounds)) return false;
  }
  if (position_ == writer_.bytes_written()) Retire(UINT64_MAX);
  return true;
}

bool ReadBack::ReadChunk(FunctionRef<void()> between_rounds) {
  const auto read = [&](void* to, size_t bytes) {
    const auto from = static_cast<off_t>(std::exchange(position_, position_ + bytes));
    return pread(writer_.file().descriptor(), to, bytes, from) == static_cast<ssize_t>(bytes);
  };
  ChunkHeader header{};
  if (!read(&header, sizeof(header)) || header.size > writer_.bytes_written()) return false;
  payload_.resize(header.size);
  if (!read(payload_.data(), header.size) || ChunkChecksum(header.kind, payload_) != header.checksum) return false;
  switch (header.kind) {
    case proto::CHUNK_DEFINITIONS:
      return TakeDefinitions();
    case proto::CHUNK_EVENTS:
      return TakeEvents();
    case proto::CHUNK_TALLY:
      return TakeAggregate();
    case proto::CHUNK_DEVICE_ACTIVITY:
      return TakeDeviceActivities();
    default:  // The totals, with which each round that has events ends.
      Retire(position_);
      between_rounds();
      return true;
  }
}

void ReadBack::Retire(uint64_t before) {
  for (; !retirements_.empty() && retirements_.front().round_start < before; retirements_.pop_front()) {
    const Retirement& retired = retirements_.front();
    if (!retired.is_thread) {
      sink_.RetirePlan(static_cast<uint32_t>(retired.id));
    } else if (const auto thread = threads_.extract(retired.id)) {
      sink_.RetireThread(thread.mapped());
    }
  }
}

const ThreadIdentity* ReadBack::FindThread(uint32_t id) const {
  const auto found = id < writer_.serials().size() ? threads_.find(writer_.serials()[id]) : threads_.end();
  return found != threads_.end() ? &found->second : nullptr;
}

bool ReadBack::TakeDefinitions() {
  proto::Definitions definitions;
  if (!definitions.ParseFromString(payload_)) return false;
  for (const proto::Definitions::Thread& thread : definitions.threads()) {
    if (thread.id() >= writer_.serials().size()) return false;
    const uint64_t serial = writer_.serials()[thread.id()];
    threads_[serial] = {serial, thread.system_id(), thread.name(), static_cast<int>(thread.lane())};
  }
  for (proto::Plan& plan : *definitions.mutable_plans()) sink_.AddPlan(std::move(plan));
  return true;
}

bool ReadBack::TakeEvents() {
  proto::Events chunk;
  const ThreadIdentity* thread = chunk.ParseFromString(payload_) ? FindThread(chunk.thread()) : nullptr;
  if (thread == nullptr) return false;
  const uint64_t origin = TickScale::Get().origin;
  uint64_t now_ns = start_ns_ + chunk.base_ns();
  std::vector<Record> records;
  const bool is_whole = ReadRecords(chunk, [&](const StoredRecord& stored) {
    now_ns += stored.elapsed_ns;
    const uint64_t ticks = origin + TicksOf(now_ns);
    if (stored.tag == kBeginTag || stored.tag == kBeginWithDetailTag) {
      records.push_back({ticks, stored.id, stored.detail});
    } else {
      records.push_back({ticks, stored.tag == kLaunchTag ? kLaunchRecord : kEndRecord, stored.id});
    }
    return true;
  });
  if (is_whole) sink_.AddRecords(*thread, records);
  return is_whole;
}

bool ReadBack::TakeAggregate() {
  proto::Tally chunk;
  const ThreadIdentity* thread = chunk.ParseFromString(payload_) ? FindThread(chunk.thread()) : nullptr;
  if (thread == nullptr) return false;
  std::vector<Aggregate::Row> rows;
  for (const proto::Tally::Row& row : chunk.rows()) {
    Aggregate::Row& taken = rows.emplace_back();
    taken.key = {static_cast<int>(row.parent()) - 1, row.name(), row.node(), row.outcome()};
    if (row.calls() == 0) continue;
    taken = {taken.key, row.calls(), TicksOf(row.total_ns()), TicksOf(row.min_ns()), TicksOf(row.max_ns())};
    taken.key.length_class = Aggregate::LengthClass(taken.key, taken.ticks / taken.calls);
  }
  sink_.AddAggregate(*thread, rows);
  return true;
}

bool ReadBack::TakeDeviceActivities() {
  proto::DeviceActivities chunk;
  if (!chunk.ParseFromString(payload_)) return false;
  DeviceActivityBatch batch;
  for (const proto::DeviceActivities::Activity& activity : chunk.activities()) {
    batch.activities.push_back({static_cast<DeviceActivity::Kind>(activity.kind()), activity.name(), activity.launch(),
                                activity.device(), activity.stream(),
                                start_ns_ + static_cast<int64_t>(activity.start_ns()),
                                start_ns_ + static_cast<int64_t>(activity.end_ns()), activity.bytes()});
  }
  sink_.AddDeviceActivity(batch);
  return true;
}

}  // namespace scull::core::profiler
