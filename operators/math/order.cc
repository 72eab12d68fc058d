// Ops that pick an element by its place in the order, or a place by its element.
#include <cmath>
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/lines.h"
#include "operators/cpu/strided_copy.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace order {
namespace {

// Puts a NaN last.
template <typename T>
bool Precedes(T x, T y) {
  return x < y || (IsNaN(y) && !IsNaN(x));
}

// The positions in a line, from that of its least element on. Equal elements keep their order.
template <typename T>
std::vector<int64_t> Ascending(Line<const T> x, int64_t length) {
  std::vector<int64_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return Precedes(x[a], x[b]); });
  return order;
}

struct PickParams {
  int64_t axis;
  bool keeps_axis;
  std::optional<int64_t> k;  // From 1. Without one, it picks the commonest element.
};

void InferPick(ShapeContext& ctx) {
  const auto& params = ctx.params<PickParams>();
  const Lines lines = Lines::Along(ctx.InputShape(0), params.axis);
  const int64_t k = params.k.value_or(1);
  Require(k >= 1 && k <= lines.length, "it asks for element {} of {}; that must be from 1 to the axis's size", k,
          lines.length);
  ctx.SetPlan(lines);
  const Shape shape = ReducedShape(ctx.InputShape(0), params.axis, params.keeps_axis);
  ctx.SetOutput(0, shape);
  ctx.SetOutput(1, shape, DataType::kInt64);
}

// The last of the first longest run of equal elements.
template <typename T>
int64_t Commonest(Line<const T> x, const std::vector<int64_t>& order) {
  int64_t best = 0;
  for (int64_t i = 0, run = 0, longest = 0; i < std::ssize(order); ++i) {
    run = i > 0 && x[order[i]] == x[order[i - 1]] ? run + 1 : 1;
    if (run > longest) std::tie(longest, best) = std::pair(run, order[i]);
  }
  return best;
}

template <typename T>
void PickCpu(const KernelContext& ctx) {
  const std::optional<int64_t>& k = ctx.params<PickParams>().k;
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, 20, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const std::vector<int64_t> order = Ascending(x, lines.length);
    const int64_t picked = k ? order[*k - 1] : Commonest(x, order);
    ctx.Output<T>(0)[line] = x[picked];
    ctx.Output<int64_t>(1)[line] = picked;
  });
}

struct MedianParams {
  std::vector<int64_t> axes;  // None for all.
  bool keeps_axes;
  bool takes_lower;  // Of two in the middle. Otherwise their mean.
  bool skips_nans;
};

// X with the axes of the median last.
struct MedianPlan {
  Shape sizes;
  Shape strides;
  int64_t length = 1;
};

template <bool SkipsNans>
std::any ParseMedian(const Attributes& attrs) {
  return MedianParams{attrs.Ints("axis"), attrs.Bool("keepdim", true), attrs.Choice("mode", {"avg", "min"}) == 1,
                      SkipsNans};
}

void InferMedian(ShapeContext& ctx) {
  const auto& params = ctx.params<MedianParams>();
  const Shape& x = ctx.InputShape(0);
  const auto is_reduced = [&](int axis) {
    return params.axes.empty() ||
           std::ranges::any_of(params.axes, [&](int64_t given) { return x.ResolveAxis(given) == axis; });
  };
  MedianPlan plan;
  Shape out;
  for (const bool reduced : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!reduced && (!is_reduced(axis) || params.keeps_axes)) out.push_back(is_reduced(axis) ? 1 : x[axis]);
      if (is_reduced(axis) != reduced) continue;
      plan.sizes.push_back(x[axis]);
      plan.strides.push_back(PlainStrides(x)[axis]);
      plan.length *= reduced ? x[axis] : 1;
    }
  }
  Require(plan.length > 0, "X is empty along the axes of the median; it must have elements");
  ctx.SetPlan(plan);
  ctx.SetOutput(0, out);
  ctx.SetOutput(1, params.takes_lower ? out : Joined(out, {2}), DataType::kInt64);
}

template <typename T>
void MedianCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<MedianParams>();
  const auto& plan = ctx.plan<MedianPlan>();
  std::vector<T> rows(plan.sizes.numel());
  StridedCopy(ctx.team(), plan.sizes, sizeof(T), ctx.Input<T>(0), plan.strides, rows.data(), PlainStrides(plan.sizes));
  ForEachLine(ctx.team(), {ctx.OutputShape(0).numel(), plan.length, 1}, 20, [&](int64_t row) {
    const Line<const T> x{rows.data() + row * plan.length, 1};
    const std::vector<int64_t> order = Ascending(x, plan.length);
    const int64_t numbers = std::ranges::count_if(order, [&](int64_t at) { return !IsNaN(x[at]); });
    const bool is_nan = params.skips_nans ? numbers == 0 : numbers < plan.length;
    const int64_t lower = order[is_nan ? numbers : (numbers - 1) / 2];
    const int64_t upper = is_nan || params.takes_lower ? lower : order[numbers / 2];
    ctx.Output<T>(0)[row] =
        lower == upper ? x[lower] : static_cast<T>((static_cast<double>(x[lower]) + static_cast<double>(x[upper])) / 2);
    if (!ctx.HasOutput(1)) return;
    int64_t* places = ctx.Output<int64_t>(1) + row * (params.takes_lower ? 1 : 2);
    places[0] = numbers == 0 && params.skips_nans ? -1 : lower;
    if (!params.takes_lower) places[1] = places[0] < 0 ? -1 : upper;
  });
}

struct SearchParams {
  bool gives_int32;
  bool is_after_equals;
};

void InferSearch(ShapeContext& ctx) {
  const Shape& sorted = ctx.InputShape(0);
  const Shape& values = ctx.InputShape(1);
  const int last = sorted.ResolveAxis(-1);
  Require(last == 0 || (values.rank() == sorted.rank() && values.Axes(0, last) == sorted.Axes(0, last)),
          "SortedSequence is {} and Values {}; unless it is one row, all but their last sizes must be equal", sorted,
          values);
  ctx.SetOutput(0, values, ctx.params<SearchParams>().gives_int32 ? DataType::kInt32 : DataType::kInt64);
}

template <typename T>
void SearchCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<SearchParams>();
  const Shape& shape = ctx.InputShape(0);
  VisitDataType(ctx.InputType(1).dtype, [&]<typename Value>(Value) {
    using Common = std::common_type_t<T, Value>;
    for (int64_t i = 0; i < ctx.InputShape(1).numel(); ++i) {
      const T* row = ctx.Input<T>(0) + (shape.rank() == 1 ? 0 : i / ctx.InputShape(1).back() * shape.back());
      const auto value = static_cast<Common>(ctx.Input<Value>(1)[i]);  // NOLINT(bugprone-signed-char-misuse)
      const auto is_before = [&](Common x) {
        return params.is_after_equals ? !Precedes(value, x) : Precedes(x, value);
      };
      const int64_t place = std::partition_point(row, row + shape.back(), is_before) - row;
      if (params.gives_int32) {
        ctx.Output<int32_t>(0)[i] = static_cast<int32_t>(place);
      } else {
        ctx.Output<int64_t>(0)[i] = place;
      }
    }
  });
}

}  // namespace
}  // namespace order

void AddOrderOps(OpRegistry& registry) {
  using namespace order;
  registry.Add(
      {.type = "kthvalue",
       .doc = "The k-th least element along an axis, and where it is.",
       .inputs = {"X"},
       .outputs = {"Out", "Indices"},
       .parse =
           [](const Attributes& attrs) {
             return std::any(PickParams{attrs.Int("axis", -1), attrs.Bool("keepdim", false), attrs.Int("k", 1)});
           },
       .infer_shape = InferPick,
       .flops = OneFlopAnElement<>,
       .kernels = SCULL_NUMBER_KERNELS(PickCpu)});
  registry.Add({.type = "mode",
                .doc = "The commonest element along an axis, and where it last is.",
                .inputs = {"X"},
                .outputs = {"Out", "Indices"},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(PickParams{attrs.Int("axis", -1), attrs.Bool("keepdim", false)});
                    },
                .infer_shape = InferPick,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_NUMBER_KERNELS(PickCpu)});
  for (const bool skips_nans : {false, true}) {
    registry.Add({.type = skips_nans ? "nanmedian" : "median",
                  .doc = skips_nans ? "The median of the numbers along some axes." : "The median along some axes.",
                  .inputs = {"X"},
                  .outputs = {"Out", {"MedianIndex", kOptional}},
                  .parse = skips_nans ? ParseMedian<true> : ParseMedian<false>,
                  .infer_shape = InferMedian,
                  .flops = OneFlopAnElement<>,
                  .kernels = SCULL_NUMBER_KERNELS(MedianCpu)});
  }
  registry.Add({.type = "searchsorted",
                .doc = "Where each value would go in a sorted row.",
                .inputs = {"SortedSequence", {"Values", kAnyType}},
                .outputs = {"Out"},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(SearchParams{attrs.Bool("out_int32", false), attrs.Bool("right", false)});
                    },
                .infer_shape = InferSearch,
                .kernels = SCULL_NUMBER_KERNELS(SearchCpu)});
}

}  // namespace scull::core
