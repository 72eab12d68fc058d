#pragma once

#include "framework/op/loss_seed.h"
#include "framework/op/op_context.h"

namespace scull::core::all_reduce {

inline Replica& ReplicaOf(const OpContext& ctx) { return *ctx.params<Replica*>(); }

// The value of scale_loss_grad.
inline double WeightedSeed(const OpContext& ctx) {
  const auto& seed = ctx.params<LossSeed>();
  const std::optional<int64_t> averaged = ctx.HasInput(0) ? std::optional(ctx.InputShape(0).numel()) : std::nullopt;
  return seed.value * seed.replica->WeightOfLoss(seed.is_of_a_sum, averaged);
}

// Each calls copy(to, from, bytes) for every gradient of the bucket.
template <typename Copy>
void Pack(const KernelContext& ctx, const Copy& copy) {
  char* to = ctx.Output<char>(0);
  for (int i = 0; i < ctx.InputCount(0); to += ctx.InputType(0, i++).bytes())
    copy(to, ctx.Input<char>(0, i), ctx.InputType(0, i).bytes());
}

template <typename Copy>
void Unpack(const KernelContext& ctx, const Copy& copy) {
  const char* from = ctx.Input<char>(0);
  for (int i = 0; i < ctx.OutputCount(0); from += ctx.OutputType(0, i++).bytes())
    copy(ctx.Output<char>(0, i), from, ctx.OutputType(0, i).bytes());
}

}  // namespace scull::core::all_reduce
