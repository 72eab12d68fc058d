// Ops that count elements.
#include <cmath>
#include <cstring>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/convert.h"
#include "operators/index_walk.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace counts {
namespace {

std::vector<double> DoublesIn(const KernelContext& ctx, int slot) {
  std::vector<double> values(ctx.InputShape(slot).numel());
  ConvertElements(ctx.team(), std::ssize(values), ctx.InputType(slot).dtype, ctx.Input<void>(slot), DataType::kFloat64,
                  values.data());
  return values;
}

template <typename T>
void CountInto(const KernelContext& ctx, int64_t bins) {
  T* out = ctx.AllocateOutput<T>(0, {DataTypeOf<T>(), {bins}});
  std::fill_n(out, bins, 0);
  const IntegerInput x(ctx, 0);
  const std::vector<double> weights = ctx.HasInput(1) ? DoublesIn(ctx, 1) : std::vector<double>();
  for (int64_t i = 0; i < ctx.InputShape(0).numel(); ++i) out[x[i]] += weights.empty() ? 1 : static_cast<T>(weights[i]);
}

void BincountCpu(const KernelContext& ctx) {
  const IntegerInput x(ctx, 0);
  int64_t bins = std::max<int64_t>(ctx.params<int64_t>(), 0);
  for (int64_t i = 0; i < ctx.InputShape(0).numel(); ++i) {
    Require(x[i] >= 0 && x[i] < INT64_MAX, "X holds {}; it must hold numbers of bins, from 0 on", x[i]);
    bins = std::max(bins, x[i] + 1);
  }
  if (!ctx.HasInput(1)) return CountInto<int64_t>(ctx, bins);
  ctx.InputType(1).dtype == DataType::kFloat32 ? CountInto<float>(ctx, bins) : CountInto<double>(ctx, bins);
}

struct HistogramParams {
  int64_t bins;
  double lowest;  // If these two are equal, X's own range counts.
  double highest;
  bool is_density;
};

std::any ParseHistogram(const Attributes& attrs) {
  const HistogramParams params{attrs.Int("bins", 100), attrs.Double("min", 0), attrs.Double("max", 0),
                               attrs.Bool("density", false)};
  Require(params.bins >= 1 && params.lowest <= params.highest,
          "it has {} bins from {} to {}; it needs one at least, from min up to max", params.bins, params.lowest,
          params.highest);
  return params;
}

void InferHistogram(ShapeContext& ctx) {
  const auto& params = ctx.params<HistogramParams>();
  ctx.RequireElements(1, ctx.InputShape(0).numel());
  ctx.SetOutput(0, {params.bins}, ctx.HasInput(1) || params.is_density ? DataType::kFloat32 : DataType::kInt64);
}

void HistogramCpu(const KernelContext& ctx) {
  auto [bins, lowest, highest, is_density] = ctx.params<HistogramParams>();
  const std::vector<double> x = DoublesIn(ctx, 0);
  const std::vector<double> weights = ctx.HasInput(1) ? DoublesIn(ctx, 1) : std::vector<double>(x.size(), 1);
  if (lowest == highest && !x.empty()) std::tie(lowest, highest) = std::pair(std::ranges::min(x), std::ranges::max(x));
  if (lowest == highest) std::tie(lowest, highest) = std::pair(lowest - 1, highest + 1);
  Require(std::isfinite(highest - lowest) && highest > lowest, "its range is from {} to {}; give a finite min and max",
          lowest, highest);
  std::vector<double> sums(bins);
  double total = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (!(x[i] >= lowest && x[i] <= highest)) continue;
    sums[std::min(static_cast<int64_t>((x[i] - lowest) / (highest - lowest) * static_cast<double>(bins)), bins - 1)] +=
        weights[i];
    total += weights[i];
  }
  for (double& sum : sums) sum /= is_density ? total * (highest - lowest) / static_cast<double>(bins) : 1;
  ConvertElements(ctx.team(), bins, DataType::kFloat64, sums.data(), ctx.OutputType(0).dtype, ctx.Output<void>(0));
}

struct RunParams {
  std::vector<int64_t> axis;  // None for all elements in one row.
  bool gives_places;
  bool gives_lengths;
  DataType index_dtype;
};

template <typename T>
void UniqueRunsCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<RunParams>();
  Shape shape = params.axis.empty() ? Shape{ctx.InputShape(0).numel()} : ctx.InputShape(0);
  const int axis = params.axis.empty() ? 0 : shape.ResolveAxis(params.axis[0]);
  const int64_t outer = shape.numel() == 0 ? 0 : shape.Product(0, axis);
  const int64_t inner = shape.Product(axis + 1, shape.rank());
  const int64_t length = shape.numel() == 0 ? 0 : shape[axis];
  const auto slice = [&](int64_t block, int64_t i) { return ctx.Input<T>(0) + (block * length + i) * inner; };
  std::vector<int64_t> starts;
  std::vector<int64_t> places;
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < length; ++i) {
    bool repeats = i > 0;
    for (int64_t block = 0; block < outer && repeats; ++block)
      repeats = std::equal(slice(block, i), slice(block, i) + inner, slice(block, i - 1));
    if (!repeats) starts.push_back(i);
    lengths.resize(starts.size());
    ++lengths.back();
    places.push_back(std::ssize(starts) - 1);
  }
  shape[axis] = std::ssize(starts);
  T* out = ctx.AllocateOutput<T>(0, {DataTypeOf<T>(), shape});
  for (int64_t block = 0; block < outer; ++block) {
    for (const int64_t start : starts) out = std::copy_n(slice(block, start), inner, out);
  }
  for (const auto& [slot, numbers] : {std::pair(1, std::span(places)), std::pair(2, std::span(lengths))}) {
    const int64_t count = (slot == 1 ? params.gives_places : params.gives_lengths) ? std::ssize(numbers) : 0;
    void* to = ctx.AllocateOutput<void>(slot, {params.index_dtype, {count}});
    if (ctx.HasOutput(slot) && count > 0)
      ConvertElements(ctx.team(), count, DataType::kInt64, numbers.data(), params.index_dtype, to);
  }
}

}  // namespace
}  // namespace counts

void AddCountOps(OpRegistry& registry) {
  using namespace counts;
  registry.Add(
      {.type = "bincount",
       .doc = "How often each number from 0 on occurs, or the sum of its weights.",
       .inputs = {"X", {"Weights", kOptional | kAnyType}},
       .outputs = {"Out"},
       .parse = [](const Attributes& attrs) { return std::any(attrs.Int("minlength", 0)); },
       .infer_shape = [](ShapeContext& ctx) { ctx.RequireShape(1, ctx.InputOfRank(0, 1)); },
       .sizes_outputs = true,
       .kernels = {{.dtype = DataType::kInt64, .run = BincountCpu}, {.dtype = DataType::kInt32, .run = BincountCpu}}});
  registry.Add({.type = "histogram",
                .doc = "How many elements, or how much weight, each of some equal bins has.",
                .inputs = {"X", {"Weight", kOptional | kAnyType}},
                .outputs = {"Out"},
                .parse = ParseHistogram,
                .infer_shape = InferHistogram,
                .flops = OneFlopAnElement<>,
                .kernels = {{.dtype = std::nullopt, .run = HistogramCpu}}});
  registry.Add({.type = "unique_consecutive",
                .doc = "The first of each run of equal elements or slices, each one's run, and the runs' lengths.",
                .inputs = {"X"},
                .outputs = {"Out", {"Index", kOptional}, {"Counts", kOptional}},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(RunParams{attrs.Ints("axis"), attrs.Bool("return_inverse", false),
                                                attrs.Bool("return_counts", false), attrs.Dtype("dtype")});
                    },
                .sizes_outputs = true,
                .kernels = SCULL_NUMBER_KERNELS(UniqueRunsCpu)});
}

}  // namespace scull::core
