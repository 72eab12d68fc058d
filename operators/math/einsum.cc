// Each operand is rearranged into a batch of matrices, those are multiplied, and the product is rearranged.
#include <map>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/reduce.h"
#include "operators/cpu/strided_copy.h"
#include "operators/math/einsum_equation.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace einsum {
namespace {

using LabelSizes = std::map<char, int64_t>;

// A copy into a dense tensor.
struct Rearrangement {
  Shape sizes;
  Shape from_strides;
};

struct Operand {
  Rearrangement gather;  // The axes that no other term has come last,
  int64_t kept;          // and are summed away, which leaves this many elements.
  int64_t summed;
};

struct Plan {
  std::vector<Operand> operands;
  int64_t batch = 0, m = 0, n = 0, k = 0;
  Rearrangement finish;
};

bool Has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

// Those of `labels` that pass, once each.
std::string Select(const std::string& labels, FunctionRef<bool(char)> passes) {
  std::string selected;
  for (const char label : labels) {
    if (passes(label) && !Has(selected, label)) selected += label;
  }
  return selected;
}

Shape ShapeOf(const std::string& labels, const LabelSizes& sizes) {
  Shape shape;
  for (const char label : labels) shape.push_back(sizes.at(label));
  TensorType{.shape = shape}.RequireValid();
  return shape;
}

// A label that is repeated in `from` walks along a diagonal, and an axis of size 1 is broadcast.
Rearrangement Rearrange(const std::string& from, const Shape& from_shape, const std::string& to,
                        const LabelSizes& sizes) {
  const Shape strides = BroadcastStrides({.shape = from_shape}, from_shape);
  Rearrangement copy{ShapeOf(to, sizes)};
  for (const char label : to) {
    int64_t stride = 0;
    for (int axis = 0; axis < from_shape.rank(); ++axis) stride += from[axis] == label ? strides[axis] : 0;
    copy.from_strides.push_back(stride);
  }
  return copy;
}

LabelSizes FindSizes(const ShapeContext& ctx, const EinsumEquation& equation) {
  LabelSizes sizes;
  for (int index = 0; index < ctx.InputCount(0); ++index) {
    const Shape& shape = ctx.InputShape(0, index);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      int64_t& size = sizes.try_emplace(equation.operands[index][axis], 1).first->second;
      Require(size == 1 || shape[axis] == 1 || shape[axis] == size,
              "axis {} of operand {} has size {}, and another of its label has {}; they must be equal or one must be 1",
              axis, index, shape[axis], size);
      if (size == 1) size = shape[axis];
    }
  }
  return sizes;
}

void InferShape(ShapeContext& ctx) {
  const int count = ctx.InputCount(0);
  Require(count <= 2, "it has {} operands; split it into ops of two, as paddle.einsum does", count);
  std::vector<int> ranks(count);
  for (int index = 0; index < count; ++index) ranks[index] = ctx.InputShape(0, index).rank();
  const EinsumEquation equation = ctx.params<EinsumEquation>().ForRanks(ranks);
  const LabelSizes sizes = FindSizes(ctx, equation);
  const std::string& out = equation.output;
  ctx.SetOutput(0, ShapeOf(out, sizes));

  Plan plan;
  const auto size_of = [&](const std::string& labels) { return ShapeOf(labels, sizes).numel(); };
  const auto add_operand = [&](int index, const std::string& kept) {
    const std::string& labels = equation.operands[index];
    const std::string summed = Select(labels, [&](char label) { return !Has(kept, label); });
    plan.operands.push_back(
        {Rearrange(labels, ctx.InputShape(0, index), kept + summed, sizes), size_of(kept), size_of(summed)});
  };
  if (count == 1) {
    add_operand(0, out);
    return ctx.SetPlan(plan);
  }
  const std::string& x = equation.operands[0];
  const std::string& y = equation.operands[1];
  const std::string batch = Select(out, [&](char label) { return Has(x, label) && Has(y, label); });
  const std::string rows = Select(out, [&](char label) { return !Has(y, label); });
  const std::string columns = Select(out, [&](char label) { return !Has(x, label); });
  const std::string depth = Select(x, [&](char label) { return Has(y, label) && !Has(out, label); });
  add_operand(0, batch + rows + depth);
  add_operand(1, batch + depth + columns);
  plan.batch = size_of(batch);
  plan.m = size_of(rows);
  plan.n = size_of(columns);
  plan.k = size_of(depth);
  const std::string product = batch + rows + columns;
  plan.finish = Rearrange(product, ShapeOf(product, sizes), out, sizes);
  ctx.SetPlan(plan);
}

int64_t Flops(const OpContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  if (plan.operands.size() == 1) return plan.operands[0].gather.sizes.numel();
  double flops = 2 * static_cast<double>(plan.batch * plan.m * plan.n) * static_cast<double>(plan.k);
  for (const Operand& operand : plan.operands)
    flops += operand.summed > 1 ? static_cast<double>(operand.gather.sizes.numel()) : 0;
  return FlopsOf(flops);
}

// A repeated label takes only a diagonal.
int64_t Touched(const OpContext& ctx, int /*slot*/) {
  int64_t most = 0;
  for (const Operand& operand : ctx.plan<Plan>().operands) most = std::max(most, operand.gather.sizes.numel());
  return most;
}

template <typename T>
void Copy(Team& team, const Rearrangement& copy, const T* from, T* to) {
  StridedCopy(team, copy.sizes, sizeof(T), from, copy.from_strides, to, TensorType{.shape = copy.sizes}.Strides());
}

template <typename T>
void Prepare(Team& team, const Operand& operand, const T* from, T* to) {
  if (operand.summed == 1) return Copy(team, operand.gather, from, to);
  const Scratch<T> gathered(operand.gather.sizes.numel());
  Copy(team, operand.gather, from, gathered.data());
  Reduce(team, ReduceOp::kSum, Reduction::From({operand.kept, operand.summed}, {operand.kept, 1}), gathered.data(), to);
}

template <typename T>
void EinsumCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  if (ctx.OutputShape(0).numel() == 0) return;
  if (plan.operands.size() == 1) return Prepare(ctx.team(), plan.operands[0], ctx.Input<T>(0), ctx.Output<T>(0));
  const Scratch<T> x(plan.operands[0].kept);
  const Scratch<T> y(plan.operands[1].kept);
  const Scratch<T> product(ctx.OutputShape(0).numel());
  Prepare(ctx.team(), plan.operands[0], ctx.Input<T>(0, 0), x.data());
  Prepare(ctx.team(), plan.operands[1], ctx.Input<T>(0, 1), y.data());
  for (int64_t i = 0; i < plan.batch; ++i) {
    TypedGemm(ctx.team(), plan.m, plan.n, plan.k, x.data() + i * plan.m * plan.k, false, y.data() + i * plan.k * plan.n,
              false, product.data() + i * plan.m * plan.n);
  }
  Copy(ctx.team(), plan.finish, product.data(), ctx.Output<T>(0));
}

}  // namespace
}  // namespace einsum

void AddEinsumOp(OpRegistry& registry) {
  using namespace einsum;
  registry.Add(
      {.type = "einsum",
       .doc = "Sums of products of one or two operands, in Einstein's notation.",
       .inputs = {{"Operands", kList}},
       .outputs = {"Out"},
       .parse = [](const Attributes& attrs) { return std::any(EinsumEquation::Parse(attrs.String("equation", ""))); },
       .infer_shape = InferShape,
       .flops = Flops,
       .touched = Touched,
       .algorithm = GemmAlgorithm,
       .kernels = SCULL_NUMBER_KERNELS(EinsumCpu)});
}

}  // namespace scull::core
