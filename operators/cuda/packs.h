// A thread that moves four floats with one instruction keeps the memory busy, where one that moves a single float
// cannot.
#pragma once

#include "operators/cuda/launch.h"

namespace scull::core {

inline constexpr int kQuad = 4;

template <int N>
struct alignas(N * sizeof(float)) Pack {
  float lanes[N];

  SCULL_HOST_DEVICE float& operator[](int lane) { return lanes[lane]; }
  SCULL_HOST_DEVICE float operator[](int lane) const { return lanes[lane]; }

  template <typename LaneAt>
  SCULL_HOST_DEVICE static Pack Of(const LaneAt& lane_at) {
    Pack pack;
    SCULL_UNROLL
    for (int lane = 0; lane < N; ++lane) pack[lane] = lane_at(lane);
    return pack;
  }
  SCULL_HOST_DEVICE static Pack Splat(float value) {
    return Of([value](int /*lane*/) { return value; });
  }
  SCULL_HOST_DEVICE static Pack Load(const float* from) {
    RequireAligned(from);
    return *reinterpret_cast<const Pack*>(from);
  }
  // For an operand that may be absent.
  SCULL_HOST_DEVICE static Pack LoadOr(float absent, const float* data, int64_t index) {
    return data != nullptr ? Load(data + index) : Splat(absent);
  }
  SCULL_HOST_DEVICE void Store(float* to) const {
    RequireAligned(to);
    *reinterpret_cast<Pack*>(to) = *this;
  }

 private:
  // A GPU traps by itself, and the simulated one must be as strict.
  SCULL_HOST_DEVICE static void RequireAligned([[maybe_unused]] const float* address) {
#if !defined(__CUDA_ARCH__)
    if (reinterpret_cast<uintptr_t>(address) % sizeof(Pack) != 0) __builtin_trap();
#endif
  }
};

template <typename... Floats>
bool HoldQuads(const Floats*... tensors) {
  return (reinterpret_cast<uintptr_t>(tensors) | ...) % sizeof(Pack<kQuad>) == 0;
}

namespace detail {

template <typename Body>
struct EachPack {
  int64_t quads;
  Body body;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    index < quads ? body.template At<kQuad>(index * kQuad) : body.template At<1>(index + (kQuad - 1) * quads);
  }
};

template <typename Function, typename... Inputs>
struct MapPacks {
  Function function;
  float* out;
  const float* inputs[sizeof...(Inputs)];

  template <int N, size_t... kInput>
  SCULL_HOST_DEVICE void Map(int64_t index, std::index_sequence<kInput...> /*inputs*/) const {
    const Pack<N> loaded[] = {Pack<N>::Load(inputs[kInput] + index)...};
    Pack<N>::Of([&](int lane) { return function(loaded[kInput][lane]...); }).Store(out + index);
  }
  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    Map<N>(index, std::index_sequence_for<Inputs...>());
  }
};

}  // namespace detail

// Covers `count` elements with calls of body.At<N>(first), where N is kQuad as far as it may be, and otherwise 1.
template <typename Body>
void LaunchPacks(CudaDevice& gpu, int64_t count, bool in_quads, const Body& body) {
  const int64_t quads = in_quads ? count / kQuad : 0;
  Launch(gpu, count - (kQuad - 1) * quads, detail::EachPack<Body>{quads, body});
}

// out[i] = function(inputs[i]...). The output may be one of the inputs.
template <typename Function, typename... Inputs>
void MapElements(CudaDevice& gpu, int64_t count, const Function& function, float* out, const Inputs*... inputs) {
  LaunchPacks(gpu, count, HoldQuads(out, inputs...), detail::MapPacks<Function, Inputs...>{function, out, {inputs...}});
}

}  // namespace scull::core
