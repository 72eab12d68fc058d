#pragma once

#include <algorithm>
#include <cstring>

#include "platform/arithmetic.h"
#include "platform/threads/team.h"

namespace scull::core {

// Rough times on one core, for deciding whether a loop is worth sharing.
inline constexpr double kStreamedElementNs = 0.2;
inline constexpr double kExponentialNs = 0.8;
inline constexpr double kMultiplyAddNs = 0.025;

// Splits [0, count) at cache lines of floats, so that no two threads write to one.
inline void ParallelForElements(Team& team, int64_t count, double element_ns,
                                FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kLine = kCacheLineBytes / sizeof(float);
  team.ParallelFor(CeilDiv(count, kLine), element_ns * kLine,
                   [&](int64_t begin, int64_t end) { body(begin * kLine, std::min(end * kLine, count)); });
}

// Writes `count` copies of `size` bytes, by doubling, so that memcpy does it in vectors whatever the size.
inline void FillWithCopies(void* to, const void* value, size_t size, int64_t count) {
  constexpr size_t kCachedBytes = 16 << 10;
  const size_t total = size * count;
  if (total == 0) return;
  std::memcpy(to, value, size);
  for (size_t done = size, chunk = size; done < total; done += chunk) {
    if (chunk < kCachedBytes) chunk = done;
    std::memcpy(static_cast<char*>(to) + done, to, std::min(chunk, total - done));
  }
}

inline void ParallelCopy(Team& team, void* to, const void* from, size_t bytes) {
  if (to == from) return;
  team.ParallelFor(CeilDiv(static_cast<int64_t>(bytes), kCacheLineBytes), 2, [&](int64_t begin, int64_t end) {
    const size_t start = begin * kCacheLineBytes;
    std::memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start,
                std::min(end * kCacheLineBytes, bytes) - start);
  });
}

// Single elements and boxes of four are common, and a copy of a known size is one instruction.
inline void CopyRun(char* to, const char* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 16) {
    std::memcpy(to, from, 16);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace scull::core
