#include "platform/roofline.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#include "platform/function_ref.h"
#include "platform/memory/allocator.h"
#include "platform/os/clock.h"
#include "platform/os/float_mode.h"
#include "platform/os/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "platform/roofline.cc"
#include <hwy/foreach_target.h>
// Only after the line above.
#include "platform/dot_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

using Tag = hn::ScalableTag<float>;

const char* TargetName() { return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET); }

int64_t TargetNumber() { return HWY_TARGET; }

// Returns the FLOPs done. On x86, where subnormal numbers are slow, the sums stay near `term`.
double MultiplyAdd(float term, int turns) {
  constexpr int kChains = HWY_ARCH_ARM_A64 ? 16 : 12;  // Enough to hide the latency.
  const hn::Vec<Tag> factor = hn::Set(Tag(), 0.4F);
  const hn::Vec<Tag> terms = hn::Set(Tag(), term);
  hn::Vec<Tag> sums[kChains];
#pragma GCC unroll 16
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Set(Tag(), term * static_cast<float>(i));
  for (int turn = 0; turn < turns; ++turn) {
#pragma GCC unroll 16
    // NEON's FMA overwrites what it adds to, so the other order would take a move as well.
    for (auto& sum : sums) sum = HWY_ARCH_ARM_A64 ? hn::MulAdd(terms, factor, sum) : hn::MulAdd(sum, factor, terms);
  }
#pragma GCC unroll 16
  for (int i = 1; i < kChains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  [[maybe_unused]] const volatile float kept = hn::GetLane(sums[0]);
  return 2.0 * static_cast<double>(hn::Lanes(Tag())) * kChains * turns;
}

double AddDots(DotForm form, int turns) {
  return WithDot(form, [&]<typename Dot>(Dot) HWY_ATTR {
    constexpr int kChains = 12;
    HWY_ALIGN static constexpr int32_t kWeights[hn::MaxLanes(Words())] = {};
    WordVec sums[kChains];
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::Zero(Words());
    for (int turn = 0; turn < turns; ++turn) {
#pragma GCC unroll 12
      for (auto& sum : sums) Dot::Add(hn::Zero(Words()), kWeights, sum);
    }
    // The compiler leaves nothing of a portable form here, and those are never chosen for their speed.
    return Dot::kIsPortable ? 0 : (Dot::kSumsFloats ? 4.0 : 8.0) * hn::MaxLanes(Words()) * kChains * turns;
  });
}

// Reads and writes each element, as most ops do.
void Negate(float* data, size_t count) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i += hn::Lanes(Tag())) hn::Store(hn::Neg(hn::Load(Tag(), data + i)), Tag(), data + i);
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(TargetName);
HWY_EXPORT(MultiplyAdd);
HWY_EXPORT(TargetNumber);
HWY_EXPORT(AddDots);
HWY_EXPORT(Negate);

namespace {

void FlushLine(const char* address) {
#if HWY_ARCH_ARM_A64
  asm volatile("dc civac, %0" : : "r"(address) : "memory");  // Highway's does nothing here.
#else
  hwy::FlushCacheline(address);
#endif
}

// `work` returns how much it did.
double BestRate(int rounds, FunctionRef<double()> work) {
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    const int64_t start = SteadyNanoseconds();
    const double done = work();
    best = std::max(best, done / static_cast<double>(std::max<int64_t>(SteadyNanoseconds() - start, 1)));
  }
  return best;
}

}  // namespace

std::string InstructionSet() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

double PeakFlopsPerNs(int rounds) {
  return BestRate(rounds, [] { return HWY_DYNAMIC_DISPATCH(MultiplyAdd)(1, 20'000); });
}

double PeakFlopsPerNs(DotForm form, int rounds) {
  return BestRate(rounds, [&] { return HWY_DYNAMIC_DISPATCH(AddDots)(form, 5000); });
}

int64_t KernelTarget() { return HWY_DYNAMIC_DISPATCH(TargetNumber)(); }

double SubnormalSlowdown() {
  const SubnormalMode mode(/*flushes=*/false);
  const auto rate = [](float term) {
    return BestRate(3, [&] { return HWY_DYNAMIC_DISPATCH(MultiplyAdd)(term, 500); });
  };
  return std::max(1.0, rate(1) / rate(1e-41F));
}

std::vector<Bandwidth> MeasureBandwidths() {
  constexpr size_t kSmall = 128 << 10;
  constexpr size_t kLarge = 4 << 20;
  constexpr size_t kFlushed = 512 << 10;
  const Memory memory(kLarge);
  std::memset(memory.data(), 0, kLarge);
  const auto rate = [&](size_t bytes, int rounds) {
    return BestRate(rounds, [&] {
      HWY_DYNAMIC_DISPATCH(Negate)(memory.data<float>(), bytes / sizeof(float));
      return 2.0 * static_cast<double>(bytes);
    });
  };
  // An op that works in place moves each byte twice, so twice the cache's size may fit in it.
  const auto own_bytes = static_cast<size_t>(std::clamp<int64_t>(2 * OwnCacheBytes(), 4 * kSmall, 2 * kLarge));
  std::vector<Bandwidth> bandwidths = {{own_bytes, rate(kSmall, 8)}, {4 * kLarge, rate(kLarge, 3)}, {UINT64_MAX, 0}};
  // Flushing a little stands in for data too large for any cache, which would take long to allocate.
  for (int round = 0; round < 2; ++round) {
    for (size_t at = 0; at < kFlushed; at += kCacheLineBytes) FlushLine(memory.data<char>() + at);
    bandwidths[2].bytes_per_ns = std::clamp(rate(kFlushed, 1), bandwidths[2].bytes_per_ns, bandwidths[1].bytes_per_ns);
  }
  return bandwidths;
}

}  // namespace scull::core
#endif
