#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace box_coder {
namespace {

enum { kTargets, kPriors, kVariances };

struct Params {
  bool decodes;
  bool counts_pixels;
  bool prior_by_row;  // Rather than by column.
  std::vector<double> variances;
};

std::any Parse(const Attributes& attrs) {
  Params params{attrs.Choice("code_type", {"encode_center_size", "decode_center_size"}) == 1,
                !attrs.Bool("box_normalized", true), attrs.Int("axis", 0) == 1, attrs.Doubles("variance")};
  params.prior_by_row &= params.decodes;
  if (params.variances.empty()) params.variances.assign(4, 1);
  Require(params.variances.size() == 4, "the attribute variance has {} numbers; it must have 4",
          params.variances.size());
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const int64_t priors = ctx.InputOfRank(kPriors, 2)[0];
  const Shape& targets = ctx.InputOfRank(kTargets, params.decodes ? 3 : 2);
  ctx.RequireShape(kPriors, {priors, 4});
  ctx.RequireShape(kVariances, {priors, 4});
  const Shape out = params.prior_by_row ? Shape{priors, targets[1], 4} : Shape{targets[0], priors, 4};
  ctx.RequireShape(kTargets, params.decodes ? out : Shape{targets[0], 4});
  ctx.SetOutput(0, out);
}

template <typename T>
void BoxCoderCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& shape = ctx.OutputShape(0);
  const T edge = params.counts_pixels ? 1 : 0;
  std::array<T, 4> fixed_variances;
  for (int i = 0; i < 4; ++i) fixed_variances[i] = static_cast<T>(params.variances[i]);
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
    const int64_t which = params.prior_by_row ? i / shape[1] : i % shape[1];
    const T* prior = ctx.Input<T>(kPriors) + 4 * which;
    const T* variance = ctx.HasInput(kVariances) ? ctx.Input<T>(kVariances) + 4 * which : fixed_variances.data();
    const T* target = ctx.Input<T>(kTargets) + 4 * (params.decodes ? i : i / shape[1]);
    T* out = ctx.Output<T>(0) + 4 * i;
    for (const int axis : {0, 1}) {
      const int far = axis + 2;
      const T size = prior[far] - prior[axis] + edge;
      const T centre = prior[axis] + size / 2;
      if (params.decodes) {
        const T new_centre = variance[axis] * target[axis] * size + centre;
        const T new_size = std::exp(variance[far] * target[far]) * size;
        out[axis] = new_centre - new_size / 2;
        out[far] = new_centre + new_size / 2 - edge;
      } else {
        out[axis] = ((target[axis] + target[far]) / 2 - centre) / size / variance[axis];
        out[far] = std::log(std::abs((target[far] - target[axis] + edge) / size)) / variance[far];
      }
    }
  }
}

}  // namespace
}  // namespace box_coder

void AddBoxCoderOp(OpRegistry& registry) {
  using namespace box_coder;
  registry.Add({.type = "box_coder",
                .doc = "Boxes to or from their offsets from prior boxes.",
                .inputs = {"TargetBox", "PriorBox", {"PriorBoxVar", kOptional}},
                .outputs = {"OutputBox"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 6 * ctx.OutputShape(0).numel(); },
                .kernels = SCULL_FLOAT_KERNELS(BoxCoderCpu)});
}

}  // namespace scull::core
