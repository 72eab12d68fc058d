#pragma once

#include <google/protobuf/wire_format_lite.h>

#include "platform/profiler/timeline_format.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

struct StoredRecord {
  uint64_t elapsed_ns;  // Since the record before, or the chunk's base.
  RecordTag tag;
  uint32_t id;  // Of the name that begins, or of the launch; or an outcome.
  uint32_t detail;
};

// Calls `take` with each record of the chunk. Returns false if that does, or if the chunk is damaged.
template <typename Take>
[[gnu::flatten]] bool ReadRecords(const proto::Events& chunk, Take take) {
  const char* next = chunk.records().data();
  const char* const end = next + chunk.records().size();
  // Protobuf's own reader is a call for each number of over one byte, which is a tenth of a report's time.
  const auto read = [&](auto& value) {
    uint64_t bits = 0;
    for (int shift = 0; next != end && shift < 64; shift += 7) {
      bits |= uint64_t{static_cast<uint8_t>(*next) & 0x7FU} << shift;
      value = static_cast<std::remove_reference_t<decltype(value)>>(bits);
      if (static_cast<uint8_t>(*next++) < 0x80) return true;
    }
    return false;
  };
  uint32_t last_detail = 0;
  while (next != end) {
    uint64_t head = 0;
    if (!read(head)) return false;
    StoredRecord record{head >> kTagBits, static_cast<RecordTag>(head & ((1U << kTagBits) - 1)), 0, 0};
    if (record.tag > kEndWithOutcomeTag || (record.tag != kEndTag && !read(record.id))) return false;
    if (record.tag == kBeginWithDetailTag) {
      uint32_t change = 0;
      if (!read(change)) return false;
      last_detail += google::protobuf::internal::WireFormatLite::ZigZagDecode32(change);
      record.detail = last_detail;
    }
    if (!take(record)) return false;
  }
  return true;
}

}  // namespace scull::core::profiler
