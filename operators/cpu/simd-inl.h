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
#include <type_traits>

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
inline constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;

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
#elif HWY_ARCH_ARM_A64
// A tail has the same length all through a loop, so these branches are predicted.
HWY_INLINE Vec LoadFirst(const float* from, int64_t count) {
  if (count == kLanes) return hn::LoadU(Floats(), from);
  const float32x2_t zeros = vdup_n_f32(0);
  const float32x2_t odd = (count & 1) != 0 ? vld1_lane_f32(from + count - 1, zeros, 0) : zeros;
  return Vec((count & 2) != 0 ? vcombine_f32(vld1_f32(from), odd) : vcombine_f32(odd, zeros));
}
HWY_INLINE void StoreFirst(Vec v, float* to, int64_t count) {
  if (count == kLanes) return hn::StoreU(v, Floats(), to);
  if ((count & 2) != 0) vst1_f32(to, vget_low_f32(v.raw));
  if (count == 3) vst1q_lane_f32(to + 2, v.raw, 2);
  if (count == 1) vst1q_lane_f32(to, v.raw, 0);
}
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

#if HWY_ARCH_ARM_A64
// sum += x * y[Lane]. NEON's FMA reads one lane of a register, so one load of y serves four products.
template <int Lane>
HWY_INLINE void AddProductByLane(Vec x, Vec y, Vec& sum) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(x.raw), "w"(y.raw), "i"(Lane));
}

// A lane's number is part of an instruction, so it is given to `body` as a template's argument.
template <typename Body>
HWY_INLINE HWY_FLATTEN void ForEachLane(const Body& body) {
  body.template operator()<0>();
  body.template operator()<1>();
  body.template operator()<2>();
  body.template operator()<3>();
}
#endif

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
#if HWY_ARCH_ARM_A64
  if constexpr (std::is_same_v<V, Vec>) return V(vmaxq_f32(x.raw, low.raw));  // Highway's would drop the NaN.
#endif
  return kSecondOperandWins ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V ClampKeepingNaN(V x, V low, V high) {
#if HWY_ARCH_ARM_A64
  if constexpr (std::is_same_v<V, Vec>) return V(vminq_f32(AtLeast(x, low).raw, high.raw));
#endif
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
