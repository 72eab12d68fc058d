// Prints the float32 GFLOP/s that one core reaches on multiply-adds alone, at its best.
#include <algorithm>
#include <cstdio>

#include "platform/clock.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/peak_benchmark.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

double FlopsPerNs(float factor) {
  constexpr int kChains = 12;  // Enough to hide the latency.
  constexpr int kTurns = 200'000;
  Vec sums[kChains];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kChains; ++i) sums[i] = Splat(static_cast<float>(i));
  const int64_t start = SteadyNanoseconds();
  for (int turn = 0; turn < kTurns; ++turn) {
    SCULL_UNROLL_FULLY
    for (Vec& sum : sums) sum = hn::MulAdd(sum, Splat(factor), Splat(factor));
  }
  SCULL_UNROLL_FULLY
  for (int i = 1; i < kChains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  [[maybe_unused]] const volatile float kept = SumOfLanes(sums[0]);
  return 2.0 * kLanes * kChains * kTurns / static_cast<double>(SteadyNanoseconds() - start);
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(FlopsPerNs);

double Peak() {
  double best = 0;
  for (int round = 0; round < 1000; ++round) best = std::max(best, HWY_DYNAMIC_DISPATCH(FlopsPerNs)(0.5F));
  return best;
}

}  // namespace scull::core

int main() { std::printf("%.1f\n", scull::core::Peak()); }
#endif
