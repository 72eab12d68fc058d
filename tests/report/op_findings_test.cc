// The findings that blame ops: on made-up times, and on real programs where what counts is in the plan.
#include "platform/profiler/well_known.h"
#include "report/analysis/findings.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/network.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace op_findings {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using PlanNode = proto::Plan::Node;

Findings AboutOps(const Analysis& analysis) {
  Findings findings;
  FindSlowOps(analysis, findings);
  return findings;
}

// Four convolutions of 1 ms each at half the roofline, and the ops that a test adds.
class OpFindings : public testing::Test {
 protected:
  OpFindings() {
    Add("conv2d", 4, kMs, 0.5, [](PlanNode& node) { node.set_method("GEMM"); });
  }

  void Add(
      const std::string& type, int count, uint64_t ns, double roofline_share,
      FunctionRef<void(PlanNode&)> change = [](PlanNode& /*node*/) {}) {
    for (int i = 0; i < count; ++i) {
      PlanNode& node = *made_.plan.mutable_nodes(made_.Node(type));
      node.set_type(type);
      node.set_flops(static_cast<int64_t>(100 * roofline_share * static_cast<double>(ns)));
      node.set_bytes(100);
      change(node);
      times_.push_back(ns);
    }
  }

  // "kind subject milliseconds" of each, for ten steps.
  std::vector<std::string> Found(FunctionRef<void()> also = [] {}) {
    made_.Steps(10, [&] {
      for (int node = 0; node < std::ssize(times_); ++node) made_.Op(node, times_[node]);
      also();
    });
    std::vector<std::string> found;
    for (const Finding& finding : findings_ = AboutOps(made_.Analyse()))
      found.push_back(fmt::format("{} {} {:.0f}", finding.kind, finding.subject, finding.at_stake_ns / 1e6));
    return found;
  }

  MadeUpTimeline made_;
  std::vector<uint64_t> times_;
  Findings findings_;
};

TEST_F(OpFindings, ManyLikeOpsFarUnderTheRoofline) {
  Add("pow", 400, 10 * kUs, 0.01);
  EXPECT_THAT(Found(), ElementsAre("under_roofline pow 39"));
  EXPECT_THAT(findings_.at(0).evidence, HasSubstr("400 pow ops"));
}

TEST_F(OpFindings, ManyLikeOpsThatDominate) {
  Add("softmax", 40, 250 * kUs, 0.1);
  EXPECT_THAT(Found(), ElementsAre("dominant_op softmax 60"));
  EXPECT_THAT(findings_.at(0).remedy, HasSubstr("--speedup=softmax:2"));
}

TEST_F(OpFindings, NotTheFastOpsInWhichANetworksTimeBelongs) {
  Add("relu", 1, kMs, 0.5);
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(OpFindings, Float64OpsOfAnyType) {
  for (const char* type : {"mul", "tanh"}) Add(type, 10, 100 * kUs, 0.1, [](PlanNode& node) { node.add_inputs(0); });
  made_.plan.mutable_values(0)->set_dtype("float64");
  EXPECT_THAT(Found(), ElementsAre("under_roofline mul 16"));
  EXPECT_THAT(findings_.at(0).remedy, HasSubstr("float32"));
}

TEST_F(OpFindings, ALookupIsNotHeldToTheSpeedOfStreaming) {
  Add("lookup_table", 1, 2 * kMs, 0.01, [](PlanNode& node) { node.add_inputs(0); });
  made_.plan.mutable_values(0)->add_shape(1'000'000);
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(OpFindings, NoneForTheTransposesThatScullAdded) {
  Add("transfer_layout", 1, 20 * kMs, 0.01, [](PlanNode& node) {
    node.set_role(PlanNode::LAYOUT);
    node.clear_origins();
  });
  Add("transpose2", 2, 2 * kMs, 0.5, [](PlanNode& node) { node.set_role(PlanNode::LAYOUT); });
  EXPECT_THAT(Found(), ElementsAre("layout_moves transpose2 40"));
}

TEST_F(OpFindings, PassesOffCountsWhatWouldBeSparedAndTheFreeing) {
  made_.plan.set_passes("none");
  Add("batch_norm", 4, kMs, 0.01, [](PlanNode& node) { node.set_spared_work(1); });
  EXPECT_THAT(Found([&] { made_.Range(profiler::kEagerDeletionName, kMs); }), ElementsAre("passes_off passes 50"));
  EXPECT_THAT(findings_.at(0).evidence, HasSubstr("4 ops"));
}

TEST_F(OpFindings, NoneForPassesThatWouldSaveLittle) {
  made_.plan.set_passes("none");
  Add("relu", 1, 100 * kUs, 0.5, [](PlanNode& node) { node.set_spared_work(1); });
  EXPECT_THAT(Found(), IsEmpty());
}

// Two threads of a TensorFlow trace, where the budget follows the one that has less of the op.
TEST(ImportedOpFindings, StayWithinTheBudgetAndDoNotAdviseWhatIf) {
  const TemporaryFolder folder;
  std::string events;
  const auto add = [&](const char* name, int thread, int start_us, int us) {
    events += fmt::format(R"({}{{"ph":"X","cat":"cpu_op","name":"{}","pid":1,"tid":{},"ts":{},"dur":{}}})",
                          events.empty() ? "" : ",", name, thread, start_us, us);
  };
  for (int thread = 1; thread <= 4; ++thread) add("aten::mm", thread, 0, 400);
  add("aten::relu", 1, 990, 10);
  const Analysis analysis(std::vector{folder.Write("trace.json", R"({"traceEvents":[)" + events + "]}")});
  const Findings findings = AboutOps(analysis);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_LE(findings[0].at_stake_ns, analysis.budget[Part::kOps]);
  EXPECT_THAT(findings[0].remedy, Not(HasSubstr("whatif")));
}

class RealOpFindings : public testing::Test {
 protected:
  const Analysis& Record(FunctionRef<void()> action) {
    RecordInto(folder_ / "t", profiler::State::kCpu, profiler::TracerOption::kDefault, action);
    return analysis_.emplace(std::vector{folder_ / "t"});
  }

  static void Run(Network& net, const std::vector<std::string>& fetches, const char* passes = "all", int steps = 20) {
    Executor executor(Builtins(), net.scope, {.threads = 1, .passes = PassSet::Parse(passes)});
    const Request request = net.RequestFor(fetches, Builtins());
    std::vector<Tensor> results;
    for (int step = 0; step < steps; ++step) executor.Run(request, net.Views(), results);
  }

  // An embedding whose rows are their own gradient.
  static void AddTable(Network& net, const std::string& name, bool is_sparse, const std::string& optimizer) {
    const Array table = Random({20'000, 32});
    net.State(name, table).State(name + "_velocity", table);
    net.Feed("ids", Ints({2}, {1, 5}, DataType::kInt64)).Feed("rate", {{1}, {0.1}});
    const Attributes attrs = {{"is_sparse", int{is_sparse}}};
    const std::string rows = net.Add("lookup_table_v2", {{"W", {name}}, {"Ids", {"ids"}}}, attrs);
    net.Op("lookup_table_v2_grad", {{"W", {name}}, {"Ids", {"ids"}}, {"Out@GRAD", {rows}}},
           {{"W@GRAD", {name + "@GRAD"}}}, attrs);
    Arguments inputs = {{"Param", {name}}, {"Grad", {name + "@GRAD"}}, {"LearningRate", {"rate"}}};
    Arguments outputs = {{"ParamOut", {name}}};
    if (optimizer == "momentum") inputs["Velocity"] = outputs["VelocityOut"] = {name + "_velocity"};
    net.Op(optimizer, inputs, outputs);
  }

  TemporaryFolder folder_;
  std::optional<Analysis> analysis_;
};

TEST_F(RealOpFindings, APlanSaysWhichOpsThePassesWouldSpare) {
  Network net;
  const std::string image = net.Unary("relu", net.Conv(net.Input({1, 8, 8, 8}), {8, 8, 1, 1}));
  const std::string constant = net.Unary("exp", net.Parameter({8}));
  const std::string out = net.Unary("tanh", net.Binary("mul", image, constant));
  net.Unary("sqrt", out);
  for (const char* passes : {"none", "fuse_convolution,remove_dead_code", "all"}) {
    std::vector<std::string> spared;
    for (const PlanNode& node : Record([&] { Run(net, {out}, passes); }).plans.at(0).plan->nodes()) {
      if (node.spared_work() > 0 && !node.origins().empty()) spared.push_back(node.name());
    }
    const std::map<char, std::vector<std::string>> expected = {
        {'n', {"relu", "exp", "sqrt"}}, {'f', {"exp"}}, {'a', {}}};
    EXPECT_EQ(spared, expected.at(passes[0])) << passes;
  }
}

TEST_F(RealOpFindings, DenseTablesThatShareTheCost) {
  Network net;
  for (const char* name : {"users", "items"}) AddTable(net, name, /*is_sparse=*/false, "sgd");
  const Findings findings = AboutOps(Record([&] { Run(net, {}); }));
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].evidence, AllOf(HasSubstr("4 ops"), HasSubstr(R"("items", "users")")));
  EXPECT_THAT(findings[0].remedy, AllOf(HasSubstr("is_sparse=True"), Not(HasSubstr("lazy_mode"))));
  EXPECT_LE(findings[0].at_stake_ns, analysis_->budget[Part::kOps]);
}

TEST_F(RealOpFindings, ASparseTableWhoseOptimizerMovesEveryRow) {
  for (const std::string optimizer : {"momentum", "sgd"}) {
    Network net;
    AddTable(net, "users", /*is_sparse=*/true, optimizer);
    std::string remedies;
    for (const Finding& finding : AboutOps(Record([&] { Run(net, {}); }))) remedies += finding.remedy;
    EXPECT_THAT(remedies, Not(HasSubstr("is_sparse")));
    EXPECT_EQ(remedies.find("an optimizer that skips") != std::string::npos, optimizer == "momentum");
  }
}

TEST_F(RealOpFindings, NameTheModelWhereThereAreSeveral) {
  Network slow;
  Network quick;
  slow.program().path = "/models/ranker/model";
  quick.program().path = "/models/filter/model";
  AddTable(slow, "users", /*is_sparse=*/false, "sgd");
  const std::string out = quick.Unary("relu", quick.Input({4}));
  const Findings findings = AboutOps(Record([&] {
    Run(quick, {out});
    Run(slow, {}, "all", 100);
  }));
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].evidence, HasSubstr(" in ranker "));
}

}  // namespace
}  // namespace op_findings
}  // namespace scull::core
