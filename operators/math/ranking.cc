// The ops that find the largest or smallest elements along an axis. Of equal elements, the first ranks first.
#include <bit>
#include <functional>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/lines.h"
#include "operators/math/ranking.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace ranking {
namespace {

template <bool Largest>
std::any ParseArg(const Attributes& attrs) {
  const DataType dtype = attrs.Int("dtype", -1) < 0 ? DataType::kInt64 : attrs.Dtype("dtype");
  Require(dtype == DataType::kInt32 || dtype == DataType::kInt64,
          "the attribute dtype is {}; it must be int32 or int64", NameOf(dtype));
  return ArgParams{Largest, attrs.Bool("flatten", false) ? std::nullopt : std::optional(attrs.Int("axis", 0)),
                   attrs.Bool("keepdims", false), dtype};
}

void InferArgShape(ShapeContext& ctx) {
  const auto& params = ctx.params<ArgParams>();
  const Shape& x = ctx.InputShape(0);
  const Lines lines = Lines::Along(x, params.axis);
  Require(lines.length > 0 || lines.count == 0,
          "X has the shape {}, and an empty axis has no extreme; feed at least one element", x);
  ctx.SetPlan(lines);
  ctx.SetOutput(0, ReducedShape(x, params.axis, params.keep_axis), params.dtype);
}

template <typename T, typename Beats>
int64_t BestOf(Line<const T> x, int64_t length, Beats beats) {
  int64_t best = 0;
  T value = x[0];
  for (int64_t i = 1; i < length; ++i) {
    if (!beats(x[i], value)) continue;
    best = i;
    value = x[i];
  }
  return best;
}

template <typename T>
void ArgCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<ArgParams>();
  const auto& lines = ctx.plan<Lines>();
  const T* in = ctx.Input<T>(0);
  void* out = ctx.Output<void>(0);
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(in, line);
    const int64_t best =
        params.largest ? BestOf(x, lines.length, std::greater<>()) : BestOf(x, lines.length, std::less<>());
    if (params.dtype == DataType::kInt32) {
      static_cast<int32_t*>(out)[line] = static_cast<int32_t>(best);
    } else {
      static_cast<int64_t*>(out)[line] = best;
    }
  });
}

std::any ParseTopK(const Attributes& attrs) { return SortParams{-1, true, attrs.Int("k", 1)}; }
std::any ParseTopKV2(const Attributes& attrs) {
  return SortParams{attrs.Int("axis", -1), attrs.Bool("largest", true), attrs.Int("k", 1)};
}
std::any ParseArgsort(const Attributes& attrs) {
  return SortParams{attrs.Int("axis", -1), attrs.Bool("descending", false)};
}

void InferSortShape(ShapeContext& ctx) {
  const auto& params = ctx.params<SortParams>();
  Shape shape = ctx.InputShape(0);
  const Lines lines = Lines::Along(shape, params.axis);
  const int64_t k = params.k.value_or(lines.length);
  Require(k >= 0 && k <= lines.length, "k is {} but the axis has {} elements; it must be from 0 to that", k,
          lines.length);
  Require(shape.rank() > 0 || k == 1, "k is 0 but X is a scalar; it must be 1");
  if (shape.rank() > 0) shape[shape.ResolveAxis(params.axis)] = k;
  ctx.SetPlan(lines.WithoutEmpty());
  ctx.SetOutput(kOut, shape);
  ctx.SetOutput(kIndices, shape, DataType::kInt64);
}

struct Ranked {
  uint64_t key;
  int64_t index;

  bool operator<(const Ranked& other) const { return key != other.key ? key < other.key : index < other.index; }
};

// An integer that is ordered as the value is, with NaN above all, so that one sort serves every type.
template <typename T>
uint64_t SortKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(value) ^ kSign;
  if (IsNaN(value)) return ~uint64_t{0};
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : static_cast<double>(value));
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

void SortFirst(Ranked* all, int64_t k, int64_t length) {
  if (k < length / 16) return std::partial_sort(all, all + k, all + length);
  std::nth_element(all, all + k, all + length);
  std::sort(all, all + k);
}

template <typename T>
void SortCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<SortParams>();
  const auto& lines = ctx.plan<Lines>();
  const Lines kept{lines.count, params.k.value_or(lines.length), lines.stride};
  const uint64_t flip = params.descending ? ~uint64_t{0} : 0;
  ForEachLine(ctx.team(), lines, 10 * kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Scratch<Ranked> ranked(lines.length);
    for (int64_t i = 0; i < lines.length; ++i) ranked.data()[i] = {SortKey(x[i]) ^ flip, i};
    SortFirst(ranked.data(), kept.length, lines.length);
    const Line<T> out = kept.Of(ctx.Output<T>(kOut), line);
    for (int64_t i = 0; i < kept.length; ++i) out[i] = x[ranked.data()[i].index];
    if (!ctx.HasOutput(kIndices)) return;
    const Line<int64_t> indices = kept.Of(ctx.Output<int64_t>(kIndices), line);
    for (int64_t i = 0; i < kept.length; ++i) indices[i] = ranked.data()[i].index;
  });
}

int64_t Flops(const OpContext& ctx) { return ctx.InputShape(0).numel(); }

OpDef ArgOp(const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
  return {.type = type,
          .doc = doc,
          .inputs = {"X"},
          .outputs = {"Out"},
          .parse = parse,
          .infer_shape = InferArgShape,
          .flops = Flops,
          .kernels = SCULL_ALL_KERNELS(ArgCpu)};
}

OpDef SortOp(const char* type, const char* doc, std::any (*parse)(const Attributes&),
             std::vector<AttributeInput> attribute_inputs = {}) {
  return {.type = type,
          .doc = doc,
          .inputs = {"X"},
          .outputs = {"Out", {"Indices", kOptional}},
          .attribute_inputs = std::move(attribute_inputs),
          .parse = parse,
          .infer_shape = InferSortShape,
          .flops = Flops,
          .kernels = SCULL_ALL_KERNELS(SortCpu)};
}

}  // namespace
}  // namespace ranking

void AddRankingOps(OpRegistry& registry) {
  using namespace ranking;
  registry.Add(ArgOp("arg_max", "The position of the first largest element along an axis.", ParseArg<true>));
  registry.Add(ArgOp("arg_min", "The position of the first smallest element along an axis.", ParseArg<false>));
  registry.Add(SortOp("top_k", "The k largest elements of each row, and their positions.", ParseTopK, {{"K", "k"}}));
  registry.Add(SortOp("top_k_v2", "The k largest or smallest elements along an axis, and their positions.", ParseTopKV2,
                      {{"K", "k"}}));
  registry.Add(SortOp("argsort", "The elements in order along an axis, and their positions.", ParseArgsort));
}

}  // namespace scull::core
