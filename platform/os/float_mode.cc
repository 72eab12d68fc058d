#include "platform/os/float_mode.h"

#include <utility>

namespace scull::core {
namespace {

// The bits of the calling thread's floating-point control that make it take subnormal inputs and results for zero.
#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;
uint64_t FloatControl() { return __builtin_ia32_stmxcsr(); }
void SetFloatControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = 1 << 24;
uint64_t FloatControl() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void SetFloatControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t FloatControl() { return 0; }
void SetFloatControl(uint64_t /*bits*/) {}
#endif

// The control register is slow to read, so a thread remembers what it holds.
struct ThreadMode {
  uint64_t control = 0;  // Outside a FlushScope.
  bool flushes = false;
  bool is_flushing = false;
};
thread_local ThreadMode mode;

}  // namespace

bool FlushesSubnormals() { return mode.flushes; }
bool IsFlushing() { return mode.is_flushing; }

SubnormalMode::SubnormalMode(bool flushes)
    : control_before_(FloatControl()),
      flushed_before_(std::exchange(mode.flushes, flushes)),
      was_flushing_(std::exchange(mode.is_flushing, false)) {
  mode.control = control_before_ & ~kFlushBits;
  if (mode.control != control_before_) SetFloatControl(mode.control);
}

SubnormalMode::~SubnormalMode() {
  if ((control_before_ & kFlushBits) != 0) SetFloatControl(control_before_);
  mode.flushes = flushed_before_;
  mode.is_flushing = was_flushing_;
}

bool FlushScope::Begin() {
  ThreadMode& own = mode;
  if (!own.flushes || own.is_flushing) return false;
  SetFloatControl(own.control | kFlushBits);
  return own.is_flushing = true;
}

void FlushScope::End() {
  mode.is_flushing = false;
  SetFloatControl(mode.control);
}

}  // namespace scull::core
