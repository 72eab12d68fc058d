#include "operators/cpu/updates.h"

#include "platform/os/float_mode.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/updates.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/typed_simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <typename T>
struct Elements {
  Elements(const UpdatedTensors& tensors, int64_t first, int64_t count, const void* gradient)
      : count(count), gradient(static_cast<const T*>(gradient)), param(static_cast<T*>(tensors.data[0]) + first) {
    for (int i = 0; i < 3; ++i) {
      state[i] = tensors.data[i + 1] != nullptr ? static_cast<T*>(tensors.data[i + 1]) + first : nullptr;
    }
  }

  template <typename At>
  HWY_INLINE auto Gradient(At at) const {
    return gradient != nullptr ? at.Load(gradient) : SplatAs<T>(0);
  }

  int64_t count;
  const T* gradient;
  T* param;
  T* state[3];
};

// Each takes its arguments by value, so that the compiler knows that no store changes them.
template <typename T>
void Update(const DecayRule rule, const Elements<T> e) {
  ForEachVectorOf<T>(e.count, [&](auto at) HWY_ATTR { at.Store(at.Load(e.param) * SplatAs<T>(rule.kept), e.param); });
}

template <typename T>
void Update(const SgdRule rule, const Elements<T> e) {
  const auto step = SplatAs<T>(-rule.rate);
  ForEachVectorOf<T>(e.count,
                     [&](auto at) HWY_ATTR { at.Store(MulAdd(step, e.Gradient(at), at.Load(e.param)), e.param); });
}

template <typename T>
void Update(const MomentumRule rule, const Elements<T> e) {
  const auto mu = SplatAs<T>(rule.mu);
  ForEachVectorOf<T>(e.count, [&](auto at) HWY_ATTR {
    const auto param = at.Load(e.param);
    auto g = e.Gradient(at) * SplatAs<T>(rule.gradient_scale);
    if (rule.l2_decay != 0) g = MulAdd(SplatAs<T>(rule.l2_decay), param, g);
    const auto velocity = MulAdd(mu, at.Load(e.state[0]), g);
    at.Store(velocity, e.state[0]);
    at.Store(MulAdd(SplatAs<T>(-rule.rate), rule.nesterov ? MulAdd(mu, velocity, g) : velocity, param), e.param);
  });
}

template <typename T>
void Update(const AdamRule rule, const Elements<T> e) {
  ForEachVectorOf<T>(e.count, [&](auto at) HWY_ATTR {
    const auto g = e.Gradient(at);
    const auto first = MulAdd(SplatAs<T>(rule.beta1), at.Load(e.state[0]), SplatAs<T>(1 - rule.beta1) * g);
    auto second = MulAdd(SplatAs<T>(rule.beta2), at.Load(e.state[1]), SplatAs<T>(1 - rule.beta2) * (g * g));
    at.Store(first, e.state[0]);
    at.Store(second, e.state[1]);
    if (e.state[2] != nullptr) {
      const auto largest = at.Load(e.state[2]);
      second = IfThenElse(second < largest, largest, second);
      at.Store(second, e.state[2]);
    }
    const auto change = first / (Sqrt(second) + SplatAs<T>(rule.epsilon));
    at.Store(MulAdd(SplatAs<T>(-rule.rate), change, at.Load(e.param) * SplatAs<T>(rule.kept)), e.param);
  });
}

template <typename T>
void Update(const AdagradRule rule, const Elements<T> e) {
  ForEachVectorOf<T>(e.count, [&](auto at) HWY_ATTR {
    const auto g = e.Gradient(at);
    const auto squares = MulAdd(g, g, at.Load(e.state[0]));
    at.Store(squares, e.state[0]);
    at.Store(MulAdd(SplatAs<T>(-rule.rate), g / (Sqrt(squares) + SplatAs<T>(rule.epsilon)), at.Load(e.param)), e.param);
  });
}

template <typename T>
void Update(const RmspropRule rule, const Elements<T> e) {
  const auto decay = SplatAs<T>(rule.decay);
  const auto fresh = SplatAs<T>(1 - rule.decay);
  ForEachVectorOf<T>(e.count, [&](auto at) HWY_ATTR {
    const auto g = e.Gradient(at);
    auto square = MulAdd(decay, at.Load(e.state[1]), fresh * (g * g));
    at.Store(square, e.state[1]);
    if (e.state[2] != nullptr) {
      const auto mean = MulAdd(decay, at.Load(e.state[2]), fresh * g);
      at.Store(mean, e.state[2]);
      square = square - mean * mean;
    }
    const auto step = MulAdd(SplatAs<T>(rule.momentum), at.Load(e.state[0]),
                             SplatAs<T>(rule.rate) * g / Sqrt(square + SplatAs<T>(rule.epsilon)));
    at.Store(step, e.state[0]);
    at.Store(at.Load(e.param) - step, e.param);
  });
}

}  // namespace

void ApplyUpdate(const UpdateRule& rule, const UpdatedTensors& tensors, int64_t first, int64_t count,
                 const void* gradient) {
  std::visit(
      [&](const auto& chosen) HWY_ATTR {
        if (tensors.dtype == DataType::kFloat32) {
          Update(chosen, Elements<float>(tensors, first, count, gradient));
        } else {
          Update(chosen, Elements<double>(tensors, first, count, gradient));
        }
      },
      rule);
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(ApplyUpdate);

namespace {

// A moment whose gradient stays 0 decays to a subnormal, where rounding holds it for good and slows every later step.
// Taking it for 0 moves no parameter, provided that epsilon outweighs its square root.
bool GainsByFlushing(const UpdateRule& rule) {
  constexpr double kLeastEpsilon = 1e-12;
  if (const auto* adam = std::get_if<AdamRule>(&rule)) return adam->epsilon >= kLeastEpsilon;
  if (const auto* rmsprop = std::get_if<RmspropRule>(&rule)) return rmsprop->epsilon >= kLeastEpsilon;
  return std::holds_alternative<MomentumRule>(rule);
}

}  // namespace

void ApplyUpdate(const UpdateRule& rule, const UpdatedTensors& tensors, int64_t first, int64_t count,
                 const void* gradient) {
  const FlushScope flush(count >= kWorthFlushing && tensors.dtype == DataType::kFloat32 && GainsByFlushing(rule));
  HWY_DYNAMIC_DISPATCH(ApplyUpdate)(rule, tensors, first, count, gradient);
}

}  // namespace scull::core
#endif
