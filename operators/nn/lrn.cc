#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace lrn {
namespace {

enum { kOut, kMidOut };

struct Params {
  ImageFormat format;
  int64_t window;
  float k;
  float alpha;
  float beta;
};

std::any Parse(const Attributes& attrs) {
  const Params params{ImageFormat(attrs, "data_format"), attrs.Int("n", 5), attrs.Float("k", 2),
                      attrs.Float("alpha", 1e-4F), attrs.Float("beta", 0.75F)};
  Require(params.window > 0 && params.window % 2 == 1, "the attribute n is {}; it must be positive and odd",
          params.window);
  return params;
}

void InferShape(ShapeContext& ctx) {
  for (const int slot : {kOut, kMidOut}) ctx.SetOutput(slot, ctx.InputOfRank(0, 4));
}

template <typename T>
void LrnCpu(const KernelContext& ctx) {
  constexpr double kElementNs = 10;
  const auto& params = ctx.params<Params>();
  const Shape& shape = ctx.InputShape(0);
  if (shape.numel() == 0) return;
  const int64_t channels = params.format.SizeOf(shape).channels;
  const int64_t reach = params.window / 2;
  T* out = ctx.Output<T>(kOut);
  T* bases = ctx.Output<T>(kMidOut);
  ctx.team().ParallelFor(
      shape.numel() / channels, static_cast<double>(channels) * kElementNs, [&](int64_t begin, int64_t end) {
        for (int64_t pixel = begin * channels; pixel < end * channels; pixel += channels) {
          const T* x = ctx.Input<T>(0) + pixel;
          for (int64_t c = 0; c < channels; ++c) {
            const T* first = x + std::max<int64_t>(c - reach, 0);
            const T base =
                params.k + params.alpha * std::inner_product(first, x + std::min(c + reach + 1, channels), first, T{0});
            out[pixel + c] = x[c] * std::pow(base, static_cast<T>(-params.beta));
            if (bases != nullptr) bases[pixel + c] = base;
          }
        }
      });
}

}  // namespace
}  // namespace lrn

void AddLrnOp(OpRegistry& registry) {
  using namespace lrn;
  registry.Add({.type = "lrn",
                .doc = "X / (k + alpha * the sum of squares over n neighbouring channels) ^ beta.",
                .inputs = {{"X", kImage}},
                .outputs = {{"Out", kImage}, {"MidOut", kOptional | kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops =
                    [](const OpContext& ctx) {
                      return FlopsOf((2 * static_cast<double>(ctx.params<Params>().window) + 4) *
                                     static_cast<double>(ctx.InputShape(0).numel()));
                    },
                .layout = ChannelsLastByDataFormat,
                .kernels = SCULL_FLOAT_KERNELS(LrnCpu)});
}

}  // namespace scull::core
