#include "tests/operators/op_test.h"

#include <hwy/targets.h>

#include <cstring>
#include <set>

#include "framework/op/op_context.h"
#include "platform/os/file.h"
#include "tests/differential/replay.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): GoogleTest finds it by its argument's namespace.
static void PrintTo(const OpCase& op_case, std::ostream* out) { *out << op_case.op << " " << op_case.name; }

namespace {

using testing::HasSubstr;

constexpr double kTolerance = 1e-5;

const OpCases& AllCases() {
  static const OpCases kCases = [] {
    OpCases all;
    for (const OpCases& table : {ActivationCases(), ImageCases(), MathCases(), NetworkCases(), NormCases(),
                                 ResizeCases(), SequenceCases(), TensorCases()}) {
      all.insert(all.end(), table.begin(), table.end());
    }
    return all;
  }();
  return kCases;
}

// The slots of `attribute_inputs` all stand for the last.
const SlotDef& InputSlotOf(const OpDef& def, const std::string& name) {
  return def.InputSlot(name) >= 0 ? def.inputs[def.InputSlot(name)] : def.inputs.back();
}

// Sizes come from constants in the program, and everything else is fed.
std::string AddInput(TestProgram& program, const SlotDef& slot, const Array& value, const std::string& name,
                     bool channels_last) {
  if (slot.Is(kSizes)) {
    std::vector<std::string> parts;
    for (const double element : value.values) {
      parts.push_back(name + "." + std::to_string(parts.size()));
      program.Op("fill_constant", {}, {{"Out", {parts.back()}}},
                 {{"shape", IntList{1}}, {"value", element}, {"dtype", static_cast<int64_t>(value.dtype)}});
    }
    program.Op("concat", {{"X", parts}}, {{"Out", {name}}});
    return name;
  }
  program.Feed(name, value);
  const bool is_image = slot.Is(kImage) && value.shape.rank() == 4 && value.dtype == DataType::kFloat32;
  if (!channels_last || !is_image || value.values.empty()) return name;
  // A pooling of one pixel changes nothing but the layout.
  program.Op("pool2d", {{"X", {name}}}, {{"Out", {name + ".last"}}}, {{"ksize", IntList{1, 1}}});
  return name + ".last";
}

// Each output is named after its slot. Returns the op's inputs.
Arguments AddOp(TestProgram& program, const OpCase& op_case, bool channels_last = false) {
  const OpDef& def = Builtins().Get(op_case.op);
  program.release = op_case.release;
  Arguments inputs;
  for (const auto& [slot, value] : op_case.inputs) {
    const std::string name = "in." + slot + std::to_string(inputs[slot].size());
    inputs[slot].push_back(AddInput(program, InputSlotOf(def, slot), value, name, channels_last));
  }
  Arguments outputs;
  for (const SlotDef& slot : def.outputs) {
    if (!slot.Is(kOptional) || op_case.want.contains(slot.name)) outputs[slot.name] = {slot.name};
  }
  program.Op(op_case.op, inputs, outputs, op_case.attrs);
  return inputs;
}

std::vector<std::string> Fetches(const OpCase& op_case) {
  std::vector<std::string> fetches;
  for (const auto& [slot, value] : op_case.want) fetches.push_back(slot);
  if (fetches.empty()) fetches.push_back(Builtins().Get(op_case.op).outputs[0].name);
  return fetches;
}

void ExpectWanted(const OpCase& op_case, const std::vector<Array>& results) {
  ASSERT_FALSE(op_case.want.empty());
  auto result = results.begin();
  for (const auto& [slot, want] : op_case.want) EXPECT_TRUE(Agrees(*result++, want, kTolerance)) << slot;
}

// Runs the kernels by hand, with each value in memory of its own between bytes that must not change. The guards and
// the outputs start as NaNs, so reading too far or writing too little shows in the result.
std::vector<Array> RunGuarded(TestProgram& program, const OpCase& op_case, ThreadPool& threads) {
  constexpr size_t kGuard = 256;
  const std::shared_ptr<const PlanTemplate> compiled = program.Compile(Fetches(op_case));
  const std::vector<TensorView> feeds = program.Views();
  const std::shared_ptr<const Plan> plan = Lower(compiled, feeds, {});
  const std::vector<TensorType>& types = plan->inferred.types;
  std::vector<Memory> memory;
  std::vector<void*> data;
  for (size_t id = 0; id < types.size(); ++id) {
    const Value& value = compiled->values[id];
    std::memset(memory.emplace_back(types[id].bytes() + 2 * kGuard).data(), 0xff, types[id].bytes() + 2 * kGuard);
    data.push_back(memory.back().data<char>() + kGuard);
    if (value.kind == ValueKind::kFeed) std::memcpy(data.back(), feeds[value.position].data, types[id].bytes());
  }
  Team team(threads);
  const KernelContext::Place place{.team = &team};
  for (int index = 0; index < std::ssize(compiled->calls); ++index) {
    const Kernel& kernel = *compiled->calls[index].kernel;
    Memory packed;
    if (kernel.pack != nullptr) kernel.pack(KernelContext(plan->ContextOf(index), data.data(), place), packed);
    Memory expanded;
    if (kernel.expand != nullptr && kernel.gains_from_expanding(plan->ContextOf(index)))
      kernel.expand(KernelContext(plan->ContextOf(index), data.data(), place, {packed.data()}), expanded);
    kernel.run(KernelContext(plan->ContextOf(index), data.data(), place, {packed.data(), expanded.data()}));
    if (compiled->provenance[index].name == op_case.op && op_case.flops >= 0) {
      EXPECT_EQ(plan->CostOf(index).flops, op_case.flops);
    }
  }
  const std::string guard(kGuard, '\xff');
  for (const Memory& block : memory) {
    const std::string_view bytes(block.data<char>(), block.bytes());
    EXPECT_TRUE(bytes.starts_with(guard) && bytes.ends_with(guard)) << "a kernel wrote out of bounds";
  }
  std::vector<Array> results;
  for (const ValueId id : compiled->results) results.push_back(Array::From(Tensor(TensorView{types[id], data[id]})));
  return results;
}

// Compares the gradient op, on `backend`, with central differences of the sum of weights * output, on the CPU.
void CheckGradients(const OpCase& op_case, const Backend& backend) {
  const OpDef& forward = Builtins().Get(op_case.op);
  const OpDef& backward = Builtins().Get(forward.gradient);
  TestProgram program;
  const Arguments inputs = AddOp(program, op_case);
  Arguments backward_inputs;
  std::string output;
  for (const SlotDef& slot : backward.inputs) {
    if (slot.name.ends_with("@GRAD")) output = slot.name.substr(0, slot.name.find('@'));
    if (slot.Is(kOptional) && !inputs.contains(slot.name) && !op_case.want.contains(slot.name) &&
        !slot.name.ends_with("@GRAD")) {
      continue;
    }
    backward_inputs[slot.name] = inputs.contains(slot.name) ? inputs.at(slot.name) : std::vector{slot.name};
  }
  if (!IsFloat(op_case.want.at(output).dtype)) return;
  const Array weights = Random(op_case.want.at(output).shape, 99);
  Arguments backward_outputs;
  for (const SlotDef& slot : backward.outputs) backward_outputs[slot.name] = {slot.name};
  program.Feed(output + "@GRAD", weights).Op(backward.type, backward_inputs, backward_outputs, op_case.attrs);

  Executor on_cpu(Builtins(), program.scope, {.threads = 1});
  Executor under_test(*backend.registry, program.scope, {.threads = 3, .device = backend.device});
  for (const SlotDef& slot : backward.outputs) {
    const std::string input = slot.name.substr(0, slot.name.find('@'));
    const Array point = op_case.inputs.find(input)->second;
    const Array gradient = program.Run(under_test, {slot.name}, Builtins())[0];
    ASSERT_EQ(gradient.shape, point.shape);
    for (size_t i = 0; i < point.values.size(); i += 1 + point.values.size() / 13) {
      constexpr double kStep = 1.0 / 32;
      std::array<Array, 2> sides = {point, point};
      sides[0].values[i] += kStep;
      sides[1].values[i] -= kStep;
      for (Array& side : sides) side = program.Feed(inputs.at(input)[0], side).Run(on_cpu, {output}, Builtins())[0];
      double slope = 0;
      for (size_t j = 0; j < weights.values.size(); ++j) {
        slope += weights.values[j] * (sides[0].values[j] - sides[1].values[j]) / (2 * kStep);
      }
      EXPECT_NEAR(gradient.values[i], slope, 1e-3 * std::max(1.0, std::abs(slope))) << slot.name << " " << i;
    }
    program.Feed(inputs.at(input)[0], point);
  }
}

void CheckThroughExecutor(const OpCase& op_case, const Backend& backend) {
  for (const char* passes : {"all", "none"}) {
    TestProgram program;
    AddOp(program, op_case);
    Executor executor(*backend.registry, program.scope,
                      {.threads = 2, .passes = PassSet::Parse(passes), .device = backend.device});
    if (op_case.error.empty()) {
      ExpectWanted(op_case, program.Run(executor, Fetches(op_case), Builtins()));
    } else {
      EXPECT_THAT(ErrorFrom([&] { program.Run(executor, Fetches(op_case), Builtins()); }),
                  testing::AllOf(HasSubstr(op_case.error), HasSubstr(op_case.op)));
    }
  }
  const OpDef* backward = backend.registry->Find(Builtins().Get(op_case.op).gradient);
  if (!op_case.error.empty() || !op_case.smooth || backward == nullptr) return;
  CheckGradients(op_case, backend);
}

OpCases GpuCases() {
  const Backend gpu = SimulatedGpu();
  OpCases cases = AllCases();
  std::erase_if(cases, [&](const OpCase& op_case) {
    const OpDef& def = gpu.registry->Get(op_case.op);
    const auto is_sizes = [&](const auto& input) { return InputSlotOf(def, input.first).Is(kSizes); };
    const auto first = op_case.inputs.find(def.inputs[0].name);
    const DataType dtype = first != op_case.inputs.end() ? first->second.dtype : DataType::kFloat32;
    return def.FindKernel(DeviceKind::kGpu, dtype) == nullptr || std::ranges::any_of(op_case.inputs, is_sizes);
  });
  return cases;
}

using CpuOp = testing::TestWithParam<OpCase>;
using GpuOp = testing::TestWithParam<OpCase>;

TEST_P(CpuOp, Agrees) {
  CheckThroughExecutor(GetParam(), CpuBackend());
  if (!GetParam().error.empty()) return;
  for (int64_t targets = hwy::SupportedTargets() & SCULL_KERNEL_TARGETS; targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(fmt::format("{} on {} threads", hwy::TargetName(targets & -targets), threads));
      TestProgram program;
      AddOp(program, GetParam(), /*channels_last=*/threads > 1);
      ExpectWanted(GetParam(), RunGuarded(program, GetParam(), *ThreadPool::Shared(threads)));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_P(GpuOp, AgreesWhenSimulated) { CheckThroughExecutor(GetParam(), SimulatedGpu()); }

TEST_P(GpuOp, AgreesOnARealGpu) {
  std::string why_not;
  const std::optional<Backend> gpu = RealGpu(why_not);
  if (!gpu) GTEST_SKIP() << "no GPU";
  CheckThroughExecutor(GetParam(), *gpu);
}

std::string CaseName(const testing::TestParamInfo<OpCase>& info) { return info.param.op + "_" + info.param.name; }

INSTANTIATE_TEST_SUITE_P(Table, CpuOp, testing::ValuesIn(AllCases()), CaseName);
INSTANTIATE_TEST_SUITE_P(Table, GpuOp, testing::ValuesIn(GpuCases()), CaseName);

TEST(OpTables, CoverEveryOp) {
  // scull inserts these.
  std::set<std::string> covered = {"all_gather_rows",
                                   "all_reduce",
                                   "all_reduce_wait",
                                   "download",
                                   "feed",
                                   "fetch",
                                   "no_value",
                                   "scale_loss_grad",
                                   "transfer_layout",
                                   "all_reduce_statistics",
                                   "batch_norm_sums",
                                   "joint_batch_norm",
                                   "joint_batch_norm_grad",
                                   "attention",
                                   "frozen_batch_norm",
                                   "nearest_interp_3d"};
  for (const OpCase& op_case : AllCases()) {
    if (!op_case.error.empty()) continue;
    covered.insert(op_case.op);
    if (op_case.smooth) covered.insert(Builtins().Get(op_case.op).gradient);
  }
  for (const RecordedCase& recorded : ReadAllCases(SourcePath("tests/data/differential")))
    covered.merge(OpTypes(recorded));
  for (const auto& [type, def] : Builtins().ops()) EXPECT_TRUE(covered.contains(type)) << type << " has no case";
}

}  // namespace
}  // namespace scull::core
