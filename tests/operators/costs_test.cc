// An op is charged for what it touches. One that is charged for a whole table seems to beat the roofline.
#include <set>

#include "api/session.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "tests/differential/replay.h"
#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace costs {
namespace {

constexpr int64_t kRows = 1000;
constexpr int64_t kWidth = 16;
constexpr int64_t kIds = 3;
constexpr int64_t kIdBytes = kIds * sizeof(int64_t);
constexpr int64_t kPickedBytes = kIds * kWidth * sizeof(float);
constexpr int64_t kTableBytes = kRows * kWidth * sizeof(float);

Cost CostOf(TestProgram& program, const std::string& type, const std::vector<std::string>& fetches,
            const char* passes = "all") {
  const std::shared_ptr<const Plan> plan = program.Lower(fetches, {.passes = PassSet::Parse(passes)});
  const std::vector<std::string> names = NodeNames(*plan->common);
  const auto call = std::ranges::find(names, type);
  if (call != names.end()) return plan->CostOf(static_cast<int>(call - names.begin()));
  ADD_FAILURE() << type << " is not in the plan";
  return {};
}

Array Ids(const Shape& shape = {kIds}) { return Ints(shape, {7, 0, 9}, DataType::kInt64); }

TEST(Costs, PickingRowsIsChargedThoseRows) {
  for (const auto& [type, table, ids] : {std::tuple("lookup_table_v2", "W", "Ids"),
                                         {"lookup_table", "W", "Ids"},
                                         {"gather", "X", "Index"},
                                         {"index_select", "X", "Index"},
                                         {"gather_nd", "X", "Index"}}) {
    Network net;
    net.Feed("ids", Ids({kIds, 1}));
    const std::string out = net.Add(type, {{table, {net.Parameter({kRows, kWidth})}}, {ids, {"ids"}}});
    EXPECT_EQ(CostOf(net, type, {out}).bytes, kIdBytes + 2 * kPickedBytes) << type;
  }
}

TEST(Costs, ATableThatIsReadManyTimesOverIsChargedOnce) {
  Network net;
  net.Feed("ids", Ints({kRows}, std::vector<double>(kRows), DataType::kInt64));
  const std::string out = net.Add("lookup_table_v2", {{"W", {net.Parameter({kIds, kWidth})}}, {"Ids", {"ids"}}});
  EXPECT_EQ(CostOf(net, "lookup_table_v2", {out}).bytes, kRows * 8 + kPickedBytes + kTableBytes);
}

// An embedding with a sparse gradient, which is scaled and then given to the optimizer.
void Train(Network& net, const std::string& optimizer, const std::vector<std::string>& tables, Attributes attrs) {
  net.Feed("ids", Ids()).Feed("rows", Random({kIds, kWidth})).Feed("rate", Random({1}));
  net.Op("lookup_table_v2_grad", {{"W", {"Param"}}, {"Ids", {"ids"}}, {"Out@GRAD", {"rows"}}}, {{"W@GRAD", {"grad"}}},
         {{"is_sparse", 1}});
  Arguments inputs = {{"Grad", {net.Unary("scale", "grad", {{"scale", 0.5}})}}, {"LearningRate", {"rate"}}};
  Arguments outputs;
  for (const std::string& slot : tables) {
    net.State(slot, slot.ends_with("Pow") ? Random({1}) : Random({kRows, kWidth}));
    inputs[slot] = outputs[slot + "Out"] = {slot};
  }
  net.Op(optimizer, inputs, outputs, std::move(attrs));
}

TEST(Costs, ASparseUpdateIsChargedTheRowsThatItChanges) {
  const std::vector<std::string> adam = {"Param", "Moment1", "Moment2", "Beta1Pow", "Beta2Pow"};
  struct Row {
    std::string type;
    std::vector<std::string> state;
    Attributes attrs;
    int64_t changed_bytes;
  };
  for (const Row& row :
       std::vector<Row>{{"sgd", {"Param"}, {}, kPickedBytes},
                        {"adagrad", {"Param", "Moment"}, {}, 2 * kPickedBytes},
                        {"adam", adam, {{"lazy_mode", 1}}, 3 * kPickedBytes},
                        {"adamw", adam, {{"lazy_mode", 1}, {"with_decay", 1}}, kTableBytes + 2 * kPickedBytes},
                        {"adam", adam, {}, 3 * kTableBytes},
                        {"momentum", {"Param", "Velocity"}, {}, 2 * kTableBytes}}) {
    Network net;
    Train(net, row.type, row.state, row.attrs);
    constexpr int kNumbersAndPadding = 128;
    EXPECT_NEAR(CostOf(net, row.type, {}).bytes, kPickedBytes + 2 * row.changed_bytes, kNumbersAndPadding) << row.type;
    EXPECT_EQ(CostOf(net, "scale", {}).flops, kIds * kWidth);
  }
}

TEST(Costs, AScatterIsChargedTheWholeOnlyIfItMustCopyIt) {
  for (const char* passes : {"all", "none"}) {
    Network net;
    net.Feed("ids", Ids());
    const std::string table = net.Unary("relu", net.Input({kRows, kWidth}));
    const std::string out =
        net.Add("scatter", {{"X", {table}}, {"Ids", {"ids"}}, {"Updates", {net.Input({kIds, kWidth})}}});
    EXPECT_EQ(CostOf(net, "scatter", {net.Unary("mean", out)}, passes).bytes,
              kIdBytes + kPickedBytes + 2 * (passes == std::string("all") ? kPickedBytes : kTableBytes));
  }
}

TEST(Costs, ViewsAndCopiesThatAreSkippedAreFree) {
  Network net;
  const std::string x = net.Unary("relu", net.Input({kRows, kWidth}));
  const std::string flat = net.Unary("reshape2", x, {{"shape", IntList{-1}}});
  const std::string joined = net.Add("concat", {{"X", {flat, net.Input({kIds * kWidth})}}});
  const std::string few =
      net.Add("slice", {{"Input", {joined}}}, {{"axes", IntList{0}}, {"starts", IntList{5}}, {"ends", IntList{15}}});
  for (const auto& [type, planned, one_to_one] :
       {std::tuple("reshape2", int64_t{0}, int64_t{0}),
        {"concat", 2 * kPickedBytes, 2 * (kTableBytes + kPickedBytes)},  // The feed is copied in any case.
        {"slice", 80, 80},
        {"Fetch", 0, 80}}) {
    EXPECT_EQ(CostOf(net, type, {few}).bytes, planned) << type;
    EXPECT_EQ(CostOf(net, type, {few}, "none").bytes, one_to_one) << type;
  }
}

TEST(Costs, AnOpThatChangesNothingInPlaceIsFree) {
  const Attributes inference = {{"is_test", 1}, {"dropout_implementation", std::string("upscale_in_train")}};
  for (const auto& [type, attrs] : {std::pair("dropout", inference), {"cast", {{"out_dtype", 5}}}, {"sum", {}}}) {
    Network net;
    const std::string same = net.Unary(type, net.Unary("relu", net.Input({kRows, kWidth})), attrs);
    const std::string out = net.Unary("mean", same);
    // With all the passes, such a dropout or cast is not in the plan.
    const char* passes = std::string_view(type) != "sum" ? "plan_memory,remove_copies" : "all";
    EXPECT_EQ(CostOf(net, type, {out}, passes).bytes, 0) << type;
    EXPECT_EQ(CostOf(net, type, {out}, "none").bytes, 2 * kTableBytes) << type;
  }
}

TEST(Costs, StridesSkipPixels) {
  Network net;
  const std::string out = net.Conv(net.Input({1, 8, 64, 64}), {8, 8, 1, 1}, /*stride=*/4);
  EXPECT_EQ(CostOf(net, "conv2d", {out}).bytes, (2 * 8 * 16 * 16 + 8 * 8) * sizeof(float));
}

// Of a case as written. Null if its types are not known without running something first.
std::shared_ptr<const Plan> PlanOf(const RecordedCase& recorded, Scope& scope) {
  if (!recorded.startup.empty()) return nullptr;
  auto program = std::make_shared<Program>(ParseProgram(recorded.program, recorded.name));
  ResolveOpsOrFail(*program, ParseRelease(recorded.release).value_or(Release::k2_6), Builtins());
  for (const auto& [name, tensor] : recorded.state) scope.Set(name, tensor.view());
  Request request{.program = program};
  std::vector<TensorView> feeds;
  for (const auto& [name, tensor] : recorded.feeds) {
    request.feeds.push_back(name);
    feeds.push_back(tensor.view());
  }
  for (const auto& [name, tensor] : recorded.fetches) request.fetches.push_back(name);
  if (program->is_pir) request.fetches = program->DefaultFetches();
  const CompileOptions options{.passes = PassSet::Parse("none")};
  return Lower(Compile(request, feeds, Builtins(), scope, options), feeds, options);
}

// Each element that an op reads goes into a FLOP or an output. So this finds any op that picks from an input and has no
// `touched` rule, and any that reduces one and has no `flops` rule.
TEST(Costs, NoOpIsChargedForMoreElementsThanItUses) {
  std::set<std::string> checked;
  std::set<std::string> overcharged;
  for (const RecordedCase& recorded : ReadAllCases(SourcePath("tests/data/differential"))) {
    const std::unique_ptr<Scope> scope = NewScope();
    const std::shared_ptr<const Plan> plan = PlanOf(recorded, *scope);
    for (int index = 0; plan && index < std::ssize(plan->common->calls); ++index) {
      const Call& call = plan->common->calls[index];
      if (call.is_dynamic) continue;
      const OpContext ctx = plan->ContextOf(index);
      int64_t written = 0;
      for (const ValueId value : call.outputs.all()) written += plan->inferred.types[value].shape.numel();
      if (written == 0) continue;
      checked.insert(call.def->type);
      for (int slot = 0; slot < call.inputs.size(); ++slot) {
        const SlotDef& def = call.def->inputs[slot];
        if (def.Is(kShapeOnly) || !ctx.HasInput(slot) || !IsFloat(ctx.InputType(slot).dtype)) continue;
        const int64_t touched = call.def->touched != nullptr ? call.def->touched(ctx, slot) : kAllElements;
        const int64_t read = std::min(touched, ctx.InputShape(slot).numel());
        if (ctx.InputType(slot).form == Form::kDense && !def.Is(kSizes) && read > ctx.CountFlops() + written)
          overcharged.insert(call.def->type + " " + def.name);
      }
    }
  }
  EXPECT_GT(checked.size(), Builtins().ops().size() * 3 / 4);
  EXPECT_THAT(overcharged, testing::IsEmpty());
}

}  // namespace
}  // namespace costs
}  // namespace scull::core
