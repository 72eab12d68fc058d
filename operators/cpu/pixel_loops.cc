#include "operators/cpu/pixel_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/pixel_loops.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/typed_simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <typename T>
void Gather(int64_t pixels, int64_t channels, const int64_t* offsets, const T* image, T* out) {
  for (int64_t p = 0; p < pixels; ++p, out += channels) {
    const T* from = image + offsets[p];
    ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR { at.Store(at.Load(from), out); });
  }
}

template <typename T>
void Blend(int64_t pixels, int64_t channels, Taps<T> taps, const T* image, PixelRun<T> out) {
  if (channels <= 2) {  // Not worth a masked vector.
    for (int64_t p = 0; p < pixels; ++p) {
      for (int64_t c = 0; c < channels; ++c) {
        T sum = 0;
        for (int64_t tap = p * taps.count; tap < (p + 1) * taps.count; ++tap) {
          if (taps.offsets[tap] != kNoTap) sum += image[taps.offsets[tap] + c] * taps.weights[tap];
        }
        out.data[p * out.step + c] = sum;
      }
    }
    return;
  }
  for (int64_t p = 0; p < pixels; ++p) {
    if (const int64_t* two = taps.offsets + 2 * p; taps.count == 2 && two[0] != kNoTap && two[1] != kNoTap) {
      const T *first = image + two[0], *second = image + two[1];
      const VecFor<T> a = SplatAs(taps.weights[2 * p]), b = SplatAs(taps.weights[2 * p + 1]);
      ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
        at.Store(hn::MulAdd(at.Load(second), b, hn::Mul(at.Load(first), a)), out.data + p * out.step);
      });
      continue;
    }
    // Offsets are not negative, but for kNoTap.
    if (const int64_t* four = taps.offsets + 4 * p; taps.count == 4 && (four[0] | four[1] | four[2] | four[3]) >= 0) {
      const T* weights = taps.weights + 4 * p;
      ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
        VecFor<T> sum = hn::Mul(at.Load(image + four[0]), SplatAs(weights[0]));
        SCULL_UNROLL_FULLY
        for (int tap = 1; tap < 4; ++tap) sum = hn::MulAdd(at.Load(image + four[tap]), SplatAs(weights[tap]), sum);
        at.Store(sum, out.data + p * out.step);
      });
      continue;
    }
    ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
      VecFor<T> sum = SplatAs<T>(0);
      for (int64_t tap = p * taps.count; tap < (p + 1) * taps.count; ++tap) {
        if (taps.offsets[tap] == kNoTap) continue;
        sum = hn::MulAdd(at.Load(image + taps.offsets[tap]), SplatAs(taps.weights[tap]), sum);
      }
      at.Store(sum, out.data + p * out.step);
    });
  }
}

template <typename T>
void Spread(int64_t pixels, int64_t channels, Taps<T> taps, const T* in, T* image) {
  for (int64_t p = 0; p < pixels; ++p, in += channels) {
    for (int64_t tap = p * taps.count; tap < (p + 1) * taps.count; ++tap) {
      if (taps.offsets[tap] == kNoTap) continue;
      T* to = image + taps.offsets[tap];
      const VecFor<T> weight = SplatAs(taps.weights[tap]);
      ForEachVectorOf<T>(channels,
                         [&](auto at) HWY_ATTR { at.Store(hn::MulAdd(at.Load(in), weight, at.Load(to)), to); });
    }
  }
}

template <typename T>
void AddProducts(int64_t pixels, int64_t channels, PixelRun<const T> a, PixelRun<const T> b, PixelRun<T> out) {
  const auto add = [&](auto at, int64_t p, VecFor<T> sum)
                       HWY_ATTR { return hn::MulAdd(at.Load(a.data + p * a.step), at.Load(b.data + p * b.step), sum); };
  if (out.step == 0) {
    return ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
      VecFor<T> sum = SplatAs<T>(0);
      for (int64_t p = 0; p < pixels; ++p) sum = add(at, p, sum);
      at.Store(hn::Add(sum, at.Load(out.data)), out.data);
    });
  }
  for (int64_t p = 0; p < pixels; ++p) {
    T* to = out.data + p * out.step;
    ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR { at.Store(add(at, p, at.Load(to)), to); });
  }
}

template <typename T>
void Add(int64_t count, const T* in, T* out) {
  ForEachVectorOf<T>(count, [&](auto at) HWY_ATTR { at.Store(hn::Add(at.Load(in), at.Load(out)), out); });
}

template <typename T>
constexpr PixelLoops<T> kLoops = {Gather<T>, Blend<T>, Spread<T>, AddProducts<T>, Add<T>};

}  // namespace

const PixelLoops<float>* FloatPixelLoops() { return &kLoops<float>; }

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(FloatPixelLoops);

template <>
const PixelLoops<float>& PixelLoops<float>::Best() {
  return *HWY_DYNAMIC_DISPATCH(FloatPixelLoops)();
}

template <>
const PixelLoops<double>& PixelLoops<double>::Best() {
  return HWY_STATIC_DISPATCH(kLoops)<double>;
}

}  // namespace scull::core
#endif
