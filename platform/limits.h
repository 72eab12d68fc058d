// Limits on what a file or a run may ask for. Each has an environment variable, which is read once. See docs/limits.md.
#pragma once

#include <cstdint>
#include <string>

namespace scull::core {

enum class Limit {
  kMemoryMib,
  kProgramMib,
  kObjects,
  kNesting,
  kUnzippedMib,
  kLoopPasses,
  kRankWaitSeconds,
  kTimelineMib,
};

// Throws if its variable holds anything but a positive number.
int64_t LimitOf(Limit limit);
inline uint64_t BytesOfLimit(Limit limit_in_mib) { return static_cast<uint64_t>(LimitOf(limit_in_mib)) << 20; }
// "the limit of 64 levels; set SCULL_MAX_NESTING to raise it".
std::string DescribeLimit(Limit limit);

// The most that a compressed file of this size may hold. Large real files pass, and a bomb does not.
uint64_t MostUnzippedBytes(uint64_t file_bytes);

}  // namespace scull::core
