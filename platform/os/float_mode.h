// Arithmetic on subnormal numbers can be a hundred times slower, and trained weights often decay into that range. Most
// ops must keep them all the same, since a logarithm or a division makes a large difference of one. So a run computes
// with them, and only the kernels that open a FlushScope take them for zero.
#pragma once

#include <cstdint>

namespace scull::core {

// Whether a FlushScope on the calling thread takes effect.
bool FlushesSubnormals();
// Whether the calling thread is within one that did.
bool IsFlushing();

// For a thread's part in a run. It computes with subnormals, whatever its caller had set, and gets its own mode back.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes);
  ~SubnormalMode();
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;

 private:
  const uint64_t control_before_;
  const bool flushed_before_;
  const bool was_flushing_;
};

// Fewer multiplications than this take less time than the two changes of mode.
inline constexpr int64_t kWorthFlushing = 256;

// Takes subnormal inputs and results for zero, unless the run keeps them. Threads that help with a loop do the same.
class FlushScope {
 public:
  explicit FlushScope(bool is_wanted = true) : is_outermost_(is_wanted && Begin()) {}
  ~FlushScope() {
    if (is_outermost_) End();
  }
  FlushScope(const FlushScope&) = delete;
  FlushScope& operator=(const FlushScope&) = delete;

 private:
  // Returns whether it changed the mode.
  static bool Begin();
  static void End();

  const bool is_outermost_;
};

}  // namespace scull::core
