// Helpers for Highway kernels. Like Highway's own headers, this one is compiled once for each target.
#if defined(SCULL_OPERATORS_CPU_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_SIMD_INL_H_
#undef SCULL_OPERATORS_CPU_SIMD_INL_H_
#else
#define SCULL_OPERATORS_CPU_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "operators/cpu/unary.h"

#ifndef SCULL_UNROLL_FULLY
// An array of vectors lives in registers only if every loop over it is gone.
#define SCULL_UNROLL_FULLY _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
// Touches only the first `count` floats. The other lanes are zero.
HWY_INLINE Vec LoadFirst(const float* from, int64_t count) {
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
}
#if HWY_TARGET == HWY_AVX2
// On AMD's cores a masked store takes longer than these branches, which a loop makes predictable.
HWY_INLINE void StoreFirst(Vec v, float* to, int64_t count) {
  if (count == kLanes) return hn::StoreU(v, Floats(), to);
  const hn::Full128<float> four;
  auto rest = hn::LowerHalf(v);
  if ((count & 4) != 0) {
    hn::StoreU(rest, four, to);
    rest = hn::UpperHalf(four, v);
  }
  if ((count & 2) != 0) {
    hn::StoreU(hn::LowerHalf(rest), hn::Full64<float>(), to + (count & 4));
    rest = hn::ConcatUpperUpper(four, rest, rest);
  }
  if ((count & 1) != 0) to[count - 1] = hn::GetLane(rest);
}
#else
HWY_INLINE void StoreFirst(Vec v, float* to, int64_t count) {
  hn::BlendedStore(v, hn::FirstN(Floats(), count), Floats(), to);
}
#endif
#else
// Without masks in hardware, Highway's versions touch the whole vector.
HWY_INLINE Vec LoadFirst(const float* from, int64_t count) {
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(float));
  return hn::LoadU(Floats(), lanes);
}
HWY_INLINE void StoreFirst(Vec v, float* to, int64_t count) {
  float lanes[kLanes];
  hn::StoreU(v, Floats(), lanes);
  std::memcpy(to, lanes, count * sizeof(float));
}
#endif

HWY_INLINE Vec Splat(float value) { return hn::Set(Floats(), value); }

// sum += x * y, here and in the register that holds it. Left alone, GCC puts off the FMAs of an unrolled loop and moves
// the sums about, which costs up to a quarter of the speed when they fill most of the registers. With fewer `Sums`,
// AVX-512 gains more from letting it put a load into the FMA.
template <int Sums = 1, typename V>
HWY_INLINE void AddProduct(V x, V y, V& sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (HWY_TARGET == HWY_AVX2 || Sums > 16) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(y.raw));
    return;
  }
#endif
  sum = hn::MulAdd(x, y, sum);
}

// A loop body is written once, against `at.Load` and `at.Store`, and serves whole vectors and the last part of one.
struct WholeVector {
  int64_t index;
  HWY_INLINE Vec Load(const float* row) const { return hn::LoadU(Floats(), row + index); }
  HWY_INLINE Vec LoadOr(const float* row, Vec /*filler*/) const { return Load(row); }
  static HWY_INLINE Vec ZeroRest(Vec v) { return v; }
  HWY_INLINE void Store(Vec v, float* row) const { hn::StoreU(v, Floats(), row + index); }
};

struct PartVector {
  int64_t index;
  int64_t count;
  HWY_INLINE Vec Load(const float* row) const { return LoadFirst(row + index, count); }
  HWY_INLINE Vec LoadOr(const float* row, Vec filler) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), Load(row), filler);
  }
  HWY_INLINE Vec ZeroRest(Vec v) const { return hn::IfThenElseZero(hn::FirstN(Floats(), count), v); }
  HWY_INLINE void Store(Vec v, float* row) const { StoreFirst(v, row + index, count); }
};

// Flattened, or else the body is called, and reads what it captures from memory after every store.
template <typename Body>
HWY_INLINE HWY_FLATTEN void ForEachVector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(WholeVector{index});
  if (index < count) body(PartVector{index, count - index});
}

HWY_INLINE float SumOfLanes(Vec v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }

// These let a NaN through. x86's minimum and maximum return the second operand if either is one.
inline constexpr bool kSecondOperandWins = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4;

template <typename V>
HWY_INLINE V AtLeast(V x, V low) {
  return kSecondOperandWins ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V ClampKeepingNaN(V x, V low, V high) {
  return kSecondOperandWins ? hn::Min(high, AtLeast(x, low)) : hn::IfThenElse(hn::Gt(x, high), high, AtLeast(x, low));
}

// An activation for vectors in registers, which has decided once which of its forms to use.
class VectorActivation {
 public:
  // Null for none.
  explicit VectorActivation(const Activation* activation)
      : activation_(activation != nullptr ? *activation : Activation()),
        form_(activation == nullptr    ? kNone
              : activation->IsClamp()  ? (activation->high == Activation().high ? kFloor : kClamp)
              : activation->IsGated()  ? kGated
              : activation->IsSmooth() ? kSmooth
                                       : kLine) {}

  template <int Count, typename Tag>
  HWY_INLINE void Apply(Tag tag, hn::Vec<Tag>* values) const {
    if (form_ == kNone) return;
    const auto low = hn::Set(tag, activation_.low);
    if (form_ == kFloor) {
      SCULL_UNROLL_FULLY
      for (int i = 0; i < Count; ++i) values[i] = AtLeast(values[i], low);
      return;
    }
    const auto high = hn::Set(tag, activation_.high);
    if (form_ == kClamp) {
      SCULL_UNROLL_FULLY
      for (int i = 0; i < Count; ++i) values[i] = ClampKeepingNaN(values[i], low, high);
      return;
    }
    if (HWY_UNLIKELY(form_ == kSmooth)) return ApplySmooth<Count>(tag, values);
    const auto slope = hn::Set(tag, activation_.slope);
    const auto offset = hn::Set(tag, activation_.offset);
    if (form_ == kGated) {
      const auto shift = hn::Set(tag, activation_.shift);
      SCULL_UNROLL_FULLY
      for (int i = 0; i < Count; ++i)
        values[i] = hn::MulAdd(values[i], ClampKeepingNaN(hn::MulAdd(values[i], slope, offset), low, high), shift);
    } else {
      SCULL_UNROLL_FULLY
      for (int i = 0; i < Count; ++i) values[i] = ClampKeepingNaN(hn::MulAdd(values[i], slope, offset), low, high);
    }
  }

 private:
  enum Form { kNone, kFloor, kClamp, kLine, kGated, kSmooth };

  // These curves need more registers than a tile leaves, and more code than each kernel should have a copy of.
  template <int Count, typename Tag>
  HWY_INLINE void ApplySmooth(Tag tag, hn::Vec<Tag>* values) const {
    constexpr size_t kEach = hn::MaxLanes(Tag());
    HWY_ALIGN float spilled[Count * kEach];
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Count; ++i) hn::Store(values[i], tag, spilled + i * kEach);
    ApplySmoothCurve(activation_.curve, activation_.slope, activation_.shift, Count * kEach, spilled);
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Count; ++i) values[i] = hn::Load(tag, spilled + i * kEach);
  }

  Activation activation_;
  Form form_;
};

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
