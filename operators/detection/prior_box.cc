// The default boxes of SSD and its kin: the same few shapes around the centre of each cell.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/detection/boxes.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace prior_box {
namespace {

enum { kInput, kPicture };
enum { kBoxes, kVariances };

// A box's size, repeated `density` times along each axis of the cell if that is not 0.
struct Prior {
  double width;
  double height;
  int64_t density = 0;
};

struct Params {
  std::vector<Prior> priors;
  std::vector<double> variances;
  float step_w;
  float step_h;
  float offset;
  bool clips;
  bool is_flat;
};

Params ParseGrid(const Attributes& attrs) {
  Params params{.variances = attrs.Doubles("variances"),
                .step_w = attrs.Float("step_w", 0),
                .step_h = attrs.Float("step_h", 0),
                .offset = attrs.Float("offset", 0.5F),
                .clips = attrs.Bool("clip", true),
                .is_flat = attrs.Bool("flatten_to_2d", false)};
  Require(params.variances.size() == 4, "it has {} variances; it must have 4", params.variances.size());
  return params;
}

Prior WithRatio(double size, double ratio) { return {size * std::sqrt(ratio), size / std::sqrt(ratio)}; }

std::any ParsePriors(const Attributes& attrs) {
  std::vector<double> ratios = {1};
  for (const double ratio : attrs.Doubles("aspect_ratios")) {
    if (std::ranges::any_of(ratios, [&](double known) { return std::abs(known - ratio) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (attrs.Bool("flip", true)) ratios.push_back(1 / ratio);
  }
  const std::vector<double> smallest = attrs.Doubles("min_sizes");
  const std::vector<double> largest = attrs.Doubles("max_sizes");
  Require(largest.empty() || largest.size() == smallest.size(),
          "it has {} max_sizes and {} min_sizes; they must be as many", largest.size(), smallest.size());
  Params params = ParseGrid(attrs);
  for (size_t i = 0; i < smallest.size(); ++i) {
    for (const double ratio : ratios) params.priors.push_back(WithRatio(smallest[i], ratio));
    if (largest.empty()) continue;
    const int64_t later = attrs.Bool("min_max_aspect_ratios_order", false) ? std::ssize(ratios) - 1 : 0;
    params.priors.insert(params.priors.end() - later, WithRatio(std::sqrt(smallest[i] * largest[i]), 1));
  }
  return params;
}

std::any ParseDensities(const Attributes& attrs) {
  constexpr int64_t kDensest = 1024;
  const std::vector<double> sizes = attrs.Doubles("fixed_sizes");
  const std::vector<int64_t> densities = attrs.Ints("densities");
  Require(sizes.size() == densities.size(), "it has {} fixed_sizes and {} densities; they must be as many",
          sizes.size(), densities.size());
  Params params = ParseGrid(attrs);
  for (size_t i = 0; i < sizes.size(); ++i) {
    Require(densities[i] > 0 && densities[i] <= kDensest, "a density is {}; it must be from 1 to {}", densities[i],
            kDensest);
    for (const double ratio : attrs.Doubles("fixed_ratios")) {
      params.priors.push_back(WithRatio(sizes[i], ratio));
      params.priors.back().density = densities[i];
    }
  }
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& cells = ctx.InputOfRank(kInput, 4);
  ctx.InputOfRank(kPicture, 4);
  int64_t count = 0;
  for (const Prior& prior : params.priors) count += std::max<int64_t>(prior.density * prior.density, 1);
  const TensorType grid{ctx.InputType(kInput).dtype, {cells[2], cells[3], count, 4}};
  grid.RequireValid();
  for (const int slot : {kBoxes, kVariances}) {
    ctx.SetOutputType(slot, params.is_flat ? TensorType{grid.dtype, {grid.shape.Product(0, 3), 4}} : grid);
  }
}

template <typename T>
void PriorsCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& cells = ctx.InputShape(kInput);
  const auto image_h = static_cast<T>(ctx.InputShape(kPicture)[2]);
  const auto image_w = static_cast<T>(ctx.InputShape(kPicture)[3]);
  const bool has_steps = params.step_w != 0 && params.step_h != 0;
  const T step_w = has_steps ? params.step_w : image_w / static_cast<T>(cells[3]);
  const T step_h = has_steps ? params.step_h : image_h / static_cast<T>(cells[2]);
  const double cell_size = std::trunc((step_w + step_h) / 2);
  T* out = ctx.Output<T>(kBoxes);
  const auto write = [&](double x, double y, const Prior& prior) {
    for (const double side : {-0.5, 0.5}) {
      for (double value : {(x + side * prior.width) / image_w, (y + side * prior.height) / image_h}) {
        if (prior.density > 0) value = side < 0 ? std::max(value, 0.0) : std::min(value, 1.0);
        *out++ = static_cast<T>(params.clips ? std::clamp(value, 0.0, 1.0) : value);
      }
    }
  };
  for (int64_t row = 0; row < cells[2]; ++row) {
    for (int64_t column = 0; column < cells[3]; ++column) {
      const double x = (static_cast<T>(column) + params.offset) * step_w;
      const double y = (static_cast<T>(row) + params.offset) * step_h;
      for (const Prior& prior : params.priors) {
        if (prior.density == 0) write(x, y, prior);
        const auto shift = [&](int64_t place) {
          return (static_cast<double>(place) + 0.5) * std::trunc(cell_size / static_cast<double>(prior.density)) -
                 cell_size / 2;
        };
        for (int64_t i = 0; i < prior.density * prior.density; ++i)
          write(x + shift(i % prior.density), y + shift(i / prior.density), prior);
      }
    }
  }
  T* variances = ctx.Output<T>(kVariances);
  for (int64_t i = 0; variances != nullptr && i < ctx.OutputShape(kVariances).numel(); ++i) {
    variances[i] = static_cast<T>(params.variances[i % 4]);
  }
}

OpDef PriorOp(const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"Input", kShapeOnly}, {"Image", kShapeOnly | kAnyType}},
          .outputs = {"Boxes", {"Variances", kOptional}},
          .parse = parse,
          .infer_shape = InferShape,
          .kernels = SCULL_FLOAT_KERNELS(PriorsCpu)};
}

}  // namespace
}  // namespace prior_box

void AddPriorBoxOps(OpRegistry& registry) {
  using namespace prior_box;
  registry.Add(PriorOp("prior_box", "SSD's default boxes for each cell of a feature map.", ParsePriors));
  registry.Add(PriorOp("density_prior_box", "Default boxes on a finer grid within each cell.", ParseDensities));
}

}  // namespace scull::core
