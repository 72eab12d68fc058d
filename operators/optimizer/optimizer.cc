#include "operators/optimizer/optimizer.h"

#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/sequence/merged_rows.h"
#include "operators/stored_elements.h"
#include "operators/typed_kernels.h"

namespace scull::core::optimizer {
namespace {

void UpdateSparsely(const KernelContext& ctx, const UpdatedTensors& tensors, double element_ns, const UpdateRule& rule,
                    const std::optional<UpdateRule>& other_rows) {
  const MergedRows gradient(ctx.InputType(kGrad), ctx.Input<void>(kGrad));
  const std::span<const int64_t> rows = gradient.rows();
  const int64_t width = RowWidth(ctx.InputShape(kGrad));
  const double row_ns = static_cast<double>(width) * element_ns;
  ctx.team().ParallelFor(std::ssize(rows), 20 + row_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ApplyUpdate(rule, tensors, rows[i] * width, width, gradient.Values(i));
  });
  if (!other_rows) return;
  ctx.team().ParallelFor(ctx.InputShape(kGrad)[0], row_ns, [&](int64_t begin, int64_t end) {
    for (auto touched = std::ranges::lower_bound(rows, begin); begin < end;) {
      const int64_t stop = touched == rows.end() ? end : std::min(*touched++, end);
      ApplyUpdate(*other_rows, tensors, begin * width, (stop - begin) * width, nullptr);
      begin = stop + 1;
    }
  });
}

}  // namespace

OpDef Define(OpDef op, const std::vector<SlotDef>& state, KernelFunction run) {
  op.inputs.insert(op.inputs.begin(), state.begin(), state.end());
  op.inputs.insert(op.inputs.begin(), {"Param", {"Grad", kSparse}, {"LearningRate", kAnyType}});
  op.outputs = {"ParamOut"};
  op.role = Role::kUpdate;
  op.in_place = {{kParam, kParam}};
  for (int slot = kFirstState; slot < kFirstState + std::ssize(state); ++slot) {
    // The small ones, of any type, may be advanced by other ops.
    const bool required = op.inputs[slot].flags == 0;
    op.outputs.emplace_back((op.inputs[slot].name + "Out").c_str(), required ? 0U : kOptional);
    op.in_place.push_back({slot, OutputFor(slot)});
  }
  op.kernels = ForFloats(run);
  return op;
}

void InferShape(const ShapeContext& ctx, int tensors) {
  const int64_t elements = ctx.InputShape(kParam).numel();
  ctx.RequireElements(kGrad, elements);
  RequireScalar(ctx, kLearningRate, "LearningRate");
  SetOutputLike(ctx, kParam, kParam);
  for (int slot = kFirstState; slot < kFirstState + tensors; ++slot) {
    ctx.RequireElements(slot, elements);
    SetOutputLike(ctx, OutputFor(slot), slot);
  }
}

void RequireScalar(const ShapeContext& ctx, int slot, const char* name) {
  if (!ctx.HasInput(slot)) return;
  ctx.RequireElements(slot, 1);
  const DataType dtype = ctx.InputType(slot).dtype;
  Require(dtype == DataType::kFloat32 || dtype == DataType::kFloat64, "{} is {}; it must be float32 or float64", name,
          NameOf(dtype));
}

bool HasSparseGradient(const OpContext& ctx) { return ctx.InputType(kGrad).form == Form::kSparseRows; }

int64_t GradientElements(const OpContext& ctx) { return StoredCount(ctx.InputType(kGrad)); }

int64_t TouchesGradientRows(const OpContext& ctx, int slot) {
  return slot == kLearningRate ? kAllElements : GradientElements(ctx);
}

void CarryOver(const KernelContext& ctx, int input, int output) {
  if (!ctx.HasOutput(output)) return;
  ParallelCopy(ctx.team(), ctx.Output<void>(output), ctx.Input<void>(input), ctx.InputType(input).bytes());
}

void Update(const KernelContext& ctx, int tensors, const UpdateRule& rule,
            const std::optional<UpdateRule>& other_rows) {
  const TensorType& param = ctx.InputType(kParam);
  // The last tile of state may be optional, and is needed here even if nothing reads its output.
  const int last = kFirstState + tensors - 1;
  const bool last_is_unread = tensors > 0 && ctx.HasInput(last) && !ctx.HasOutput(OutputFor(last));
  const Scratch<char> unread(last_is_unread ? static_cast<int64_t>(param.bytes()) : 0);
  UpdatedTensors updated{.dtype = param.dtype};
  for (int output = 0; output <= tensors; ++output) {
    const int input = output == kParam ? kParam : kFirstState + output - 1;
    if (!ctx.HasInput(input)) continue;
    updated.data[output] = ctx.HasOutput(output) ? ctx.Output<void>(output) : unread.data();
    ParallelCopy(ctx.team(), updated.data[output], ctx.Input<void>(input), param.bytes());
  }
  const double element_ns = (1 + tensors) * kStreamedElementNs;
  if (HasSparseGradient(ctx)) return UpdateSparsely(ctx, updated, element_ns, rule, other_rows);
  const size_t size = SizeOf(param.dtype);
  ParallelForElements(ctx.team(), param.shape.numel(), element_ns, [&](int64_t begin, int64_t end) {
    ApplyUpdate(rule, updated, begin, end - begin, ctx.Input<char>(kGrad) + begin * size);
  });
}

}  // namespace scull::core::optimizer
