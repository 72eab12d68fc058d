// Lets one Highway kernel serve float, in whole vectors, and double, an element at a time.
#if defined(SCULL_OPERATORS_CPU_TYPED_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_TYPED_SIMD_INL_H_
#undef SCULL_OPERATORS_CPU_TYPED_SIMD_INL_H_
#else
#define SCULL_OPERATORS_CPU_TYPED_SIMD_INL_H_
#endif

#include <type_traits>

#include "operators/cpu/simd-inl.h"

#ifndef SCULL_DISPATCH_TYPED
// Highway exports only plain functions. SCULL_FLOAT_INSTANCE(F), in the targets' namespace, names the template's float
// instance FFloat for HWY_EXPORT; SCULL_DISPATCH_TYPED(T, F) then gives that of the best target, or a portable F<T>.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it makes a declaration.
#define SCULL_FLOAT_INSTANCE(function) constexpr auto& function##Float = function<float>
#define SCULL_DISPATCH_TYPED(type, function) \
  ::scull::core::ChooseInstance<type>(HWY_DYNAMIC_DISPATCH(function##Float), HWY_STATIC_DISPATCH(function) < type >)

namespace scull::core {

template <typename T, typename Fast, typename Portable>
auto* ChooseInstance(Fast* fast, Portable* portable) {
  if constexpr (std::is_same_v<T, float>) {
    return fast;
  } else {
    return portable;
  }
}

}  // namespace scull::core
#endif

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

template <typename T>
using TagFor = std::conditional_t<std::is_same_v<T, float>, Floats, hn::CappedTag<T, 1>>;
template <typename T>
using VecFor = hn::Vec<TagFor<T>>;

template <typename T>
HWY_INLINE VecFor<T> SplatAs(T value) {
  return hn::Set(TagFor<T>(), value);
}

template <typename T>
struct OneElement {
  int64_t index;
  HWY_INLINE VecFor<T> Load(const T* row) const { return hn::LoadU(TagFor<T>(), row + index); }
  HWY_INLINE VecFor<T> LoadOr(const T* row, VecFor<T> /*filler*/) const { return Load(row); }
  HWY_INLINE void Store(VecFor<T> v, T* row) const { hn::StoreU(v, TagFor<T>(), row + index); }
};

template <typename T, typename Body>
HWY_INLINE HWY_FLATTEN void ForEachVectorOf(int64_t count, const Body& body) {
  if constexpr (std::is_same_v<T, float>) {
    ForEachVector(count, body);
  } else {
    for (int64_t index = 0; index < count; ++index) body(OneElement<T>{index});
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
