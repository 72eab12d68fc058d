#pragma once

#include <google/protobuf/io/coded_stream.h>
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
bool ReadRecords(const proto::Events& chunk, Take take) {
  const int size = static_cast<int>(chunk.records().size());
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(chunk.records().data()), size);
  uint32_t last_detail = 0;
  while (in.CurrentPosition() < size) {
    uint64_t head = 0;
    if (!in.ReadVarint64(&head)) return false;
    StoredRecord record{head >> kTagBits, static_cast<RecordTag>(head & ((1U << kTagBits) - 1)), 0, 0};
    if (record.tag > kEndWithOutcomeTag || (record.tag != kEndTag && !in.ReadVarint32(&record.id))) return false;
    if (record.tag == kBeginWithDetailTag) {
      uint32_t change = 0;
      if (!in.ReadVarint32(&change)) return false;
      last_detail += google::protobuf::internal::WireFormatLite::ZigZagDecode32(change);
      record.detail = last_detail;
    }
    if (!take(record)) return false;
  }
  return true;
}

}  // namespace scull::core::profiler
