// Random programs that overwrite variables, take views, work in place and fail, run by the executor in every mode and
// by an interpreter that knows nothing of graphs.
#include <random>
#include <thread>

#include "framework/op/op_context.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using Words = std::vector<int32_t>;
using Variables = std::map<std::string, Words>;

constexpr int64_t kLengths[] = {3, 40, 100};

// Every input and the salt reach the result, and their order matters.
int32_t Mix(int64_t salt, int32_t a, int32_t b) {
  return static_cast<int32_t>((a * int64_t{31} + b * int64_t{17} + salt) % 1'000'003);
}

struct MixOp {
  int64_t salt;
  int64_t flops;  // Claimed, to steer the scheduler.
  bool fails;
};

// Out is like A, and B wraps around.
void MixKernel(const KernelContext& ctx) {
  const auto& op = ctx.params<MixOp>();
  Require(!op.fails || *ctx.Input<int32_t>(2) == 0, "planted failure");
  const int64_t b_length = ctx.InputShape(1).numel();
  ctx.team().ParallelFor(ctx.InputShape(0).numel(), op.salt % 8 == 0 ? 1e4 : 0, [&](int64_t begin, int64_t end) {
    if (op.salt % 5 == 0) std::this_thread::yield();
    for (int64_t i = begin; i < end; ++i) {
      ctx.Output<int32_t>(0)[i] =
          Mix(op.salt, ctx.Input<int32_t>(0)[i], ctx.Input<int32_t>(1)[b_length - 1 - i % b_length]);
    }
  });
}

const OpRegistry& Registry() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry = Builtins();
    registry.Add({.type = "mix",
                  .inputs = {"A", "B", "Armed"},
                  .outputs = {"Out"},
                  .parse =
                      [](const Attributes& attrs) {
                        return std::any(MixOp{attrs.Int("salt", 0), attrs.Int("flops", 0), attrs.Bool("fails", false)});
                      },
                  .infer_shape = InferSameShape,
                  .flops = [](const OpContext& ctx) { return ctx.params<MixOp>().flops; },
                  .in_place = {{0, 0}},
                  .kernels = {{.dtype = DataType::kInt32, .run = MixKernel}}});
    return registry;
  }();
  return kRegistry;
}

Array AsArray(const Words& words) { return Ints({std::ssize(words)}, {words.begin(), words.end()}); }

class RandomProgram {
 public:
  explicit RandomProgram(int seed) : engine_(seed) {
    for (const char* name : {"feed0", "feed1", "state0", "state1", "state2"}) {
      Words& words = variables_[name] = Words(kLengths[Below(3)]);
      for (int32_t& word : words) word = Below(1000);
      readable_.emplace_back(name);
      (name[0] == 'f' ? program_.Feed(name, AsArray(words)) : program_.State(name, AsArray(words)));
    }
    for (int count = 1 + Below(40); count > 0; --count) AddOp();
    for (int count = Below(4); count > 0; --count) fetches_.push_back(AnyReadable());
  }

  void Check(const ExecutorOptions& options) {
    Executor executor(Registry(), program_.scope, options);
    program_.Feed("armed", Ints({1}, {0}));
    for (int step = 0; step < 2; ++step) CheckStep(executor);
    // Dead code, which includes its failures, is gone otherwise.
    if (first_failure_ < 0 || options.passes.remove_dead_code) return;

    program_.Feed("armed", Ints({1}, {1}));
    ASSERT_THAT(ErrorFrom([&] { program_.Run(executor, fetches_, Registry()); }),
                testing::HasSubstr(fmt::format("op {} (mix): planted failure", first_failure_)));
    for (const char* name : {"state0", "state1", "state2"}) program_.State(name, AsArray(variables_[name]));
    program_.Feed("armed", Ints({1}, {0}));
    CheckStep(executor);
  }

 private:
  struct Op {
    std::string a;
    std::string b;  // Empty for a view.
    std::string out;
    int64_t salt;
  };

  int Below(int bound) { return static_cast<int>(engine_() % bound); }
  std::string AnyReadable() { return readable_[Below(static_cast<int>(readable_.size()))]; }

  void AddOp() {
    const std::string out = Below(4) == 0 ? AnyReadable() : "temp" + std::to_string(Below(8));
    const Op& op = ops_.emplace_back(Op{AnyReadable(), Below(5) == 0 ? "" : AnyReadable(), out, Below(1000)});
    if (op.b.empty()) {
      program_.Op("assign", {{"X", {op.a}}}, {{"Out", {out}}});
    } else {
      const bool fails = Below(15) == 0;
      if (fails && first_failure_ < 0) first_failure_ = static_cast<int>(ops_.size()) - 1;
      program_.Op("mix", {{"A", {op.a}}, {"B", {op.b}}, {"Armed", {"armed"}}}, {{"Out", {out}}},
                  {{"salt", op.salt}, {"flops", Below(3) * 200'000}, {"fails", fails ? 1 : 0}});
    }
    if (std::ranges::find(readable_, out) == readable_.end()) readable_.push_back(out);
  }

  void CheckStep(Executor& executor) {
    Variables now = variables_;
    for (const Op& op : ops_) {
      Words out = now.at(op.a);
      for (size_t i = 0; i < out.size() && !op.b.empty(); ++i) {
        const Words& b = now.at(op.b);
        out[i] = Mix(op.salt, out[i], b[b.size() - 1 - i % b.size()]);
      }
      now[op.out] = out;
    }
    const std::vector<Array> results = program_.Run(executor, fetches_, Registry());
    for (size_t i = 0; i < results.size(); ++i)
      ASSERT_TRUE(Agrees(results[i], AsArray(now[fetches_[i]]), 0)) << fetches_[i];
    for (const char* name : {"state0", "state1", "state2"}) {
      ASSERT_TRUE(Agrees(Array::From(program_.scope.Get(name)), AsArray(variables_[name] = now[name]), 0)) << name;
    }
  }

  std::mt19937 engine_;
  TestProgram program_;
  Variables variables_;
  std::vector<std::string> readable_;
  std::vector<std::string> fetches_;
  std::vector<Op> ops_;
  int first_failure_ = -1;
};

using RandomGraphs = testing::TestWithParam<int>;

TEST_P(RandomGraphs, GiveTheSerialResult) {
  const int threads = GetParam();
  const std::shared_ptr<ThreadPool> kept_alive = ThreadPool::Shared(threads);
  constexpr std::array kPasses = {"all", "none", "plan_memory", "plan_memory", "remove_dead_code"};
  constexpr std::array kSchedulings = {Scheduling::kParallel, Scheduling::kParallel, Scheduling::kByCost,
                                       Scheduling::kInOrder};
  for (int seed = 1000 * threads; seed < 1000 * threads + 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram(seed).Check({.threads = threads,
                               .passes = PassSet::Parse(kPasses[seed % kPasses.size()]),
                               .scheduling = kSchedulings[seed % kSchedulings.size()]});
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, RandomGraphs, testing::Range(1, 9));

}  // namespace
}  // namespace scull::core
