#include <sys/mman.h>
#include <unistd.h>

#include "platform/arithmetic.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

constexpr int64_t kWidth = 16;

struct Optimizer {
  std::string type;
  std::vector<std::string> tables;  // Its state that is as large as the parameter.
  std::vector<std::string> scalars = {};
};

void PrintTo(const Optimizer& optimizer, std::ostream* out) { *out << optimizer.type; }

// Trains the first and the last row of an embedding. Merging the gradient makes the update a dynamic node.
void Build(TestProgram& program, const Optimizer& optimizer, int64_t rows, bool merges) {
  const Attributes attrs = {{"is_sparse", 1}, {"lazy_mode", 1}};
  const auto last = static_cast<double>(rows - 1);
  program.Feed("ids", Ints({3}, {last, 0, last}, DataType::kInt64)).Feed("rate", {{1}, {0.125}});
  program.Op("lookup_table_v2", {{"W", {"Param"}}, {"Ids", {"ids"}}}, {{"Out", {"rows"}}}, attrs);
  program.Op("lookup_table_v2_grad", {{"W", {"Param"}}, {"Ids", {"ids"}}, {"Out@GRAD", {"rows"}}},
             {{"W@GRAD", {"grad"}}}, attrs);
  if (merges) program.Op("merge_selected_rows", {{"X", {"grad"}}}, {{"Out", {"merged"}}});
  Arguments inputs = {{"Grad", {merges ? "merged" : "grad"}}, {"LearningRate", {"rate"}}};
  Arguments outputs;
  const auto add_state = [&](const std::string& slot, const Shape& shape) {
    program.State(slot, {shape, std::vector<double>(shape.numel(), 0.5)});
    inputs[slot] = outputs[slot + "Out"] = {slot};
  };
  for (const std::string& slot : optimizer.tables) add_state(slot, {rows, kWidth});
  for (const std::string& slot : optimizer.scalars) add_state(slot, {1});
  program.Op(optimizer.type, inputs, outputs, attrs);
}

// Sets the access to the pages between a table's first and last row.
void ProtectMiddle(Scope& scope, const std::string& table, int access) {
  scope.Read(table, [&](const TensorView& view) {
    constexpr int64_t kRowBytes = kWidth * sizeof(float);
    const int64_t page = sysconf(_SC_PAGESIZE);
    const auto address = reinterpret_cast<int64_t>(view.data);
    const int64_t skipped = RoundUp(address + kRowBytes, page) - address;
    const int64_t bytes = (static_cast<int64_t>(view.type.bytes()) - kRowBytes - skipped) / page * page;
    ASSERT_GT(bytes, 0);
    ASSERT_EQ(mprotect(static_cast<char*>(const_cast<void*>(view.data)) + skipped, bytes, access), 0);
  });
}

using SparseUpdate = testing::TestWithParam<Optimizer>;

TEST_P(SparseUpdate, CountsTheSameFlopsForAnyTable) {
  const auto flops = [](int64_t rows) {
    TestProgram program;
    Build(program, GetParam(), rows, /*merges=*/false);
    const std::shared_ptr<const Plan> plan = program.Lower({"rows"});
    int64_t total = 0;
    for (int call = 0; call < std::ssize(plan->common->calls); ++call) total += plan->CostOf(call).flops;
    return total;
  };
  EXPECT_GT(flops(4), 0);
  EXPECT_EQ(flops(4), flops(4000));
}

// A step that so much as read the other rows would fault.
TEST_P(SparseUpdate, TouchesNoOtherRow) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    for (const bool merges : {false, true}) {
      TestProgram program;
      Build(program, GetParam(), 4000, merges);
      Executor executor(Builtins(), program.scope, options);
      const auto step = [&] { return program.Run(executor, {"rows"}, Builtins())[0].values[0]; };
      step();
      for (const std::string& table : GetParam().tables) ProtectMiddle(program.scope, table, PROT_NONE);
      const double second = step();
      const double third = step();
      for (const std::string& table : GetParam().tables) ProtectMiddle(program.scope, table, PROT_READ | PROT_WRITE);
      EXPECT_NE(second, third);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Optimizers, SparseUpdate,
                         testing::Values(Optimizer{"sgd", {"Param"}}, Optimizer{"adagrad", {"Param", "Moment"}},
                                         Optimizer{"adam", {"Param", "Moment1", "Moment2"}, {"Beta1Pow", "Beta2Pow"}}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace scull::core
