// Arithmetic on subnormal numbers can be a hundred times slower, and trained weights often decay into that range.
#pragma once

#include <cstdint>

namespace scull::core {

// The bits of the calling thread's floating-point control that make it take subnormal inputs and results for zero.
#if defined(__x86_64__)
inline constexpr uint64_t kFlushBits = 0x8040;
inline uint64_t FloatControl() { return __builtin_ia32_stmxcsr(); }
inline void SetFloatControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
inline constexpr uint64_t kFlushBits = 1 << 24;
inline uint64_t FloatControl() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void SetFloatControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
inline constexpr uint64_t kFlushBits = 0;
inline uint64_t FloatControl() { return 0; }
inline void SetFloatControl(uint64_t /*bits*/) {}
#endif

inline bool FlushesSubnormals() { return (FloatControl() & kFlushBits) != 0; }

// Sets the calling thread's treatment of subnormals, and puts back what it found.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes) : before_(FloatControl()) {
    const uint64_t wanted = flushes ? before_ | kFlushBits : before_ & ~kFlushBits;
    changed_ = wanted != before_;
    if (changed_) SetFloatControl(wanted);
  }
  ~SubnormalMode() {
    if (changed_) SetFloatControl(before_);
  }
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;

 private:
  const uint64_t before_;
  bool changed_;
};

}  // namespace scull::core
