// The container of a timeline file, shared by its writer and its reader. docs/formats.md describes it.
#pragma once

#include <zlib.h>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "platform/os/file.h"

namespace scull::core::profiler {

static_assert(std::endian::native == std::endian::little, "Headers are written as they lie in memory.");

inline constexpr std::string_view kTimelineMagic = "\x89SCULL\r\n";
inline constexpr uint32_t kTimelineVersion = 1;

struct ChunkHeader {
  uint32_t kind;
  uint32_t size;
  uint32_t checksum;
};

inline uint32_t ChunkChecksum(uint32_t kind, std::string_view payload) {
  const uLong of_kind = crc32_z(0, reinterpret_cast<const Bytef*>(&kind), sizeof(kind));
  if (payload.empty()) return of_kind;  // zlib takes a null buffer as a request for its initial value.
  return crc32_z(of_kind, reinterpret_cast<const Bytef*>(payload.data()), payload.size());
}

inline std::string FileHeader() { return std::string(kTimelineMagic) + BytesOf(kTimelineVersion); }

inline std::string ChunkOf(uint32_t kind, std::string_view payload) {
  const ChunkHeader header{kind, static_cast<uint32_t>(payload.size()), ChunkChecksum(kind, payload)};
  return BytesOf(header).append(payload);
}

// The low bits of a record's first varint; see Events in timeline.proto.
enum RecordTag : uint64_t {
  kEndTag = 0,
  kBeginTag = 1,
  kBeginWithDetailTag = 2,
  kLaunchTag = 3,
  kEndWithOutcomeTag = 4
};
inline constexpr int kTagBits = 3;

}  // namespace scull::core::profiler
