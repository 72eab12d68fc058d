#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace ctc_align {
namespace {

enum { kTokens, kLengths };

struct Params {
  int64_t blank;
  bool merges_repeats;
  int64_t padding;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("blank", 0), attrs.Bool("merge_repeated", true), attrs.Int("padding_value", 0)};
}

void CheckShapes(ShapeContext& ctx) {
  if (!ctx.InputType(kTokens).lod.empty()) {
    ctx.RequireElements(kTokens, ctx.Sequences(kTokens).back());
    return;
  }
  Require(ctx.HasInput(kLengths), "Input has no LoD and there is no InputLength; give one of them");
  ctx.RequireElements(kLengths, ctx.InputOfRank(kTokens, 2)[0]);
  IntegerInput::Check(ctx, kLengths, "InputLength");
}

// Returns how many tokens are kept.
template <typename T>
int64_t Collapse(const Params& params, const T* tokens, int64_t count, T* out) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    const bool repeats = params.merges_repeats && i > 0 && tokens[i] == tokens[i - 1];
    if (tokens[i] != params.blank && !repeats) out[kept++] = tokens[i];
  }
  return kept;
}

template <typename T>
void AlignPadded(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const TensorType& type = ctx.InputType(kTokens);
  const int64_t steps = type.shape[1];
  const IntegerInput lengths(ctx, kLengths);
  T* out = ctx.AllocateOutput<T>(kTokens, type);
  T* out_lengths = ctx.AllocateOutput<T>(kLengths, {type.dtype, {type.shape[0], 1}});
  std::fill_n(out, type.shape.numel(), static_cast<T>(params.padding));
  for (int64_t i = 0; i < type.shape[0]; ++i) {
    Require(lengths[i] >= 0 && lengths[i] <= steps, "length {} is {}; it must be from 0 to {}", i, lengths[i], steps);
    const int64_t kept = Collapse(params, ctx.Input<T>(kTokens) + i * steps, lengths[i], out + i * steps);
    if (out_lengths != nullptr) out_lengths[i] = static_cast<T>(kept);
  }
}

template <typename T>
void AlignCpu(const KernelContext& ctx) {
  const TensorType& type = ctx.InputType(kTokens);
  if (type.lod.empty()) return AlignPadded<T>(ctx);
  const Lod::Level& offsets = type.lod.innermost();
  const Scratch<T> kept(offsets.back());
  Lod::Level kept_offsets = {0};
  for (int64_t i = 0; i < SequenceCount(offsets); ++i) {
    const int64_t done = kept_offsets.back();
    kept_offsets.push_back(done + Collapse(ctx.params<Params>(), ctx.Input<T>(kTokens) + offsets[i],
                                           offsets[i + 1] - offsets[i], kept.data() + done));
  }
  const int64_t total = kept_offsets.back();
  if (total == 0) {
    *ctx.AllocateOutput<T>(kTokens, {type.dtype, {1, 1}}) = -1;  // Paddle's sign for nothing.
  } else {
    std::copy_n(kept.data(), total,
                ctx.AllocateOutput<T>(kTokens, {.dtype = type.dtype, .shape = {total, 1}, .lod = Lod({kept_offsets})}));
  }
  T* out_lengths = ctx.AllocateOutput<T>(kLengths, {type.dtype, {SequenceCount(offsets), 1}});
  for (int64_t i = 0; out_lengths != nullptr && i < SequenceCount(offsets); ++i) {
    out_lengths[i] = static_cast<T>(kept_offsets[i + 1] - kept_offsets[i]);
  }
}

}  // namespace
}  // namespace ctc_align

void AddCtcAlignOp(OpRegistry& registry) {
  using namespace ctc_align;
  registry.Add({.type = "ctc_align",
                .doc = "Merges each sequence's repeated tokens, and drops its blanks.",
                .inputs = {"Input", {"InputLength", kOptional | kAnyType}},
                .outputs = {"Output", {"OutputLength", kOptional}},
                .parse = Parse,
                .infer_shape = CheckShapes,
                .flops = NoFlops,
                .sizes_outputs = true,
                .kernels = {SCULL_KERNEL_FOR(AlignCpu, int32_t), SCULL_KERNEL_FOR(AlignCpu, int64_t)}});
}

}  // namespace scull::core
