// The ops that run a block, and those that choose between its results.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/sub_block.h"
#include "operators/control/pass_on.h"
#include "platform/limits.h"

namespace scull::core {
namespace blocks {
namespace {

enum { kCondition };

constexpr unsigned kAnyValues = kOptional | kList | kAnyType | kAnyForm;

bool IsTrue(const TensorView& condition) {
  const TensorType& type = condition.type;
  if (type.form != Form::kDense || type.dtype != DataType::kBool || type.shape.numel() != 1) {
    Fail("the condition is {}; it must be one bool", type.ToString());
  }
  return *static_cast<const uint8_t*>(condition.data) != 0;
}

// Counts the passes of a loop together with those of the loops within it.
class PassCounter {
 public:
  PassCounter() {
    if (open_loops++ == 0) passes = 0;
  }
  ~PassCounter() { --open_loops; }

  void Count() const {
    if (++passes > limit_) Fail("the loop has not ended within {}", DescribeLimit(Limit::kLoopPasses));
  }

 private:
  static inline thread_local int open_loops = 0;
  static inline thread_local int64_t passes = 0;
  const int64_t limit_ = LimitOf(Limit::kLoopPasses);
};

void WhileCpu(const KernelContext& ctx) {
  SubBlock& body = ctx.sub_block();
  for (const PassCounter counter; IsTrue(body.Current(kCondition)); body.Run()) counter.Count();
  body.Finish();
}

void ResolveWhile(OpDesc& op, Release /*release*/) {
  const auto condition = op.inputs.find("Condition");
  if (condition == op.inputs.end()) return;
  const auto written = op.outputs.find(kBlockWritesSlot);
  Require(written != op.outputs.end() && std::ranges::count(written->second, condition->second.front()) > 0,
          "its block never writes the condition, so it would never end; assign to the condition in the block");
}

// Without a scalar condition, the block runs if none of its inputs is empty.
void ResolveConditional(OpDesc& op, Release /*release*/) {
  auto inputs = op.inputs.extract("Input");
  if (op.attrs.Bool("is_scalar_condition", false)) return;
  op.inputs.erase("Cond");
  if (inputs) op.inputs["Cond"] = std::move(inputs.mapped());
}

void InferConditional(ShapeContext& ctx) {
  Require(!ctx.params<bool>() || ctx.InputCount(kCondition) == 1, "it has {} conditions; it must have one",
          ctx.InputCount(kCondition));
}

void ConditionalCpu(const KernelContext& ctx) {
  SubBlock& branch = ctx.sub_block();
  bool runs = !ctx.params<bool>() || IsTrue(branch.Current(kCondition));
  for (int i = 0; i < ctx.InputCount(kCondition); ++i) runs &= ctx.InputShape(kCondition, i).numel() > 0;
  if (runs) branch.Run();
  branch.Finish();
}

enum { kX, kMask, kPrior };

int Chosen(const KernelContext& ctx, int count) {
  const int64_t index = OneInteger(ctx, kMask, "Mask");
  Require(index >= 0 && index < count, "Mask is {}; it must be from 0 to {}", index, count - 1);
  return static_cast<int>(index);
}

void SelectInputCpu(const KernelContext& ctx) { PassOn(ctx, kX, Chosen(ctx, ctx.InputCount(kX)), 0); }

void SelectOutputCpu(const KernelContext& ctx) {
  const int chosen = Chosen(ctx, ctx.OutputCount(0));
  for (int i = 0; i < ctx.OutputCount(0); ++i) PassOn(ctx, i == chosen ? kX : kPrior, i == chosen ? 0 : i, i);
}

void AssertCpu(const KernelContext& ctx) {
  Require(IsTrue({ctx.InputType(kCondition), ctx.Input<void>(kCondition)}),
          "an assertion in the model is false; check the feeds against what it expects");
}

}  // namespace
}  // namespace blocks

void AddBlockOps(OpRegistry& registry) {
  using namespace blocks;
  const auto add = [&](OpDef op, KernelFunction run) {
    op.flops = NoFlops;
    op.sizes_outputs = true;
    op.kernels = {{.dtype = std::nullopt, .run = run}};
    registry.Add(std::move(op));
  };
  add({.type = "while",
       .doc = "Runs a block again and again while the condition holds.",
       .inputs = {"Condition", {kBlockReadsSlot, kAnyValues}, {kPriorSlot, kAnyValues}},
       .outputs = {{kBlockWritesSlot, kList}},
       .resolve = ResolveWhile,
       .role = Role::kRunsBlock},
      WhileCpu);
  add({.type = "conditional_block",
       .doc = "Runs a block if the condition holds, and otherwise leaves its outputs as they were.",
       .inputs = {{"Cond", kOptional | kList | kAnyType}, {kBlockReadsSlot, kAnyValues}, {kPriorSlot, kAnyValues}},
       .outputs = {{kBlockWritesSlot, kOptional | kList}},
       .resolve = ResolveConditional,
       .parse = [](const Attributes& attrs) { return std::any(attrs.Bool("is_scalar_condition", false)); },
       .infer_shape = InferConditional,
       .role = Role::kRunsBlock},
      ConditionalCpu);
  add({.type = "select_input",
       .doc = "The input that Mask numbers.",
       .inputs = {{"X", kList | kAnyType | kAnyForm}, {"Mask", kAnyType}},
       .outputs = {"Out"}},
      SelectInputCpu);
  add({.type = "select_output",
       .doc = "Copies X to the output that Mask numbers, and leaves the others as they were.",
       .inputs = {{"X", kAnyForm}, {"Mask", kAnyType}, {kPriorSlot, kAnyValues}},
       .outputs = {{"Out", kList}}},
      SelectOutputCpu);
  add({.type = "assert",
       .doc = "Fails the run unless the condition holds.",
       .inputs = {"Cond", {"Data", kAnyValues}},
       .resolve = [](OpDesc& op, Release /*release*/) { op.attrs.Set(kAssertsAttribute, int64_t{1}); }},
      AssertCpu);
  add({.type = "no_value",
       .doc = "Stands for a variable that nothing has written yet. Inserted by scull.",
       .outputs = {"Out"}},
      [](const KernelContext& ctx) { ctx.AllocateOutput(0, {.form = Form::kUnset}); });
}

}  // namespace scull::core
