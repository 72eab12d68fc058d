// The memory view, held to what real models hold.
#include "report/analysis/memory_use.h"

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "report/report.h"
#include "tests/support/files.h"
#include "tests/support/network.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace memory_use {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr double kMib = 1 << 20;

double ResidentBytes() {
  TrimHeap();
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE));
}

// Layers of 4 MiB each, as they are loaded from a file that can be read again, or from one that cannot.
std::string AddLayers(Network& net, int layers, bool is_reloadable) {
  std::string x = net.Input({1, 1024});
  const auto fill = [](void* to, size_t bytes) { std::memset(to, 1, bytes); };
  for (int layer = 0; layer < layers; ++layer) {
    const std::string name = "weights" + std::to_string(layer);
    const TensorType type{DataType::kFloat32, {1024, 1024}};
    Memory memory(type.bytes());
    fill(memory.data(), memory.bytes());
    net.State(name, Random({1})).scope.Adopt(name, type, std::move(memory), is_reloadable ? fill : Variable::Reload());
    x = net.Matmul(x, name);
  }
  return x;
}

class ModelMemories : public testing::Test {
 protected:
  ProcessMemory Record(FunctionRef<void()> action) {
    RecordInto(folder_ / "t", profiler::State::kCpu, profiler::TracerOption::kDefault, action);
    return MemoryByModel(analysis_.emplace(std::vector{folder_ / "t"}));
  }

  TemporaryFolder folder_;
  std::optional<Analysis> analysis_;
};

TEST_F(ModelMemories, AreWhatTheProcessGrewBy) {
  Record([] {});  // The recorder's own memory is not the model's.
  for (const bool is_reloadable : {true, false}) {
    [[maybe_unused]] const double before = ResidentBytes();
    Network net;
    const std::string out = AddLayers(net, 12, is_reloadable);
    Executor executor(Builtins(), net.scope, {.threads = 1});
    for (const char* when : {"before the weights are packed", "after"}) {
      const ProcessMemory memory = Record([&] { net.Run(executor, {out}, Builtins()); });
      EXPECT_NEAR(memory.total_bytes / kMib, is_reloadable ? 48 : 96, 1) << when;
      EXPECT_EQ(memory.models.at(0).parameter_bytes / kMib, is_reloadable ? 0 : 48) << when;
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They keep memory of their own.
      EXPECT_NEAR(memory.total_bytes / kMib, (ResidentBytes() - before) / kMib, 10) << when;
#endif
    }
  }
}

TEST_F(ModelMemories, ForeseeWhatPackingMakesOfFilters) {
  Network net;
  const std::string out = net.Conv(net.Conv(net.Input({1, 64, 8, 8}), {64, 64, 3, 3}), {64, 64, 1, 1});
  Executor executor(Builtins(), net.scope, {.threads = 1});
  const auto packed = [&] { return Record([&] { net.Run(executor, {out}, Builtins()); }).models.at(0).packed_bytes; };
  const auto foreseen = static_cast<double>(packed());
  EXPECT_NEAR(foreseen, packed(), foreseen / 20);
}

TEST_F(ModelMemories, AreListedApartAndShareTheLargestStep) {
  Network heavy;
  Network wide;
  heavy.program().path = "/models/heavy/model";
  wide.program().path = "/models/wide/model";
  const std::string scores = AddLayers(heavy, 2, /*is_reloadable=*/true);
  const std::string mean = wide.Unary("mean", wide.Unary("cumsum", wide.Input({256, 1024})));
  const ProcessMemory memory = Record([&] {
    heavy.Run({scores});
    wide.Run({mean});
  });
  ASSERT_EQ(memory.models.size(), 2);
  EXPECT_EQ(memory.models[0].model->name, "heavy");
  EXPECT_NEAR(memory.models[1].step_bytes / kMib, 2, 0.01);
  EXPECT_EQ(memory.total_bytes,
            memory.models[0].total_bytes() - memory.models[0].step_bytes + memory.models[1].total_bytes());
  EXPECT_THAT(ReportAsText(*analysis_, "memory"), AllOf(HasSubstr("The 2 models need"), HasSubstr("plan, of heavy")));
  const Analysis chosen(std::vector{folder_ / "t"}, {.model = "wide"});
  EXPECT_THAT(ReportAsText(chosen, "memory"), AllOf(HasSubstr("plan, of wide"), testing::Not(HasSubstr("heavy"))));
}

TEST_F(ModelMemories, CountParametersOnceThatTwoProgramsShare) {
  Network first;
  Network second;
  second.program().path = "other";
  for (Network* net : {&first, &second})
    net->State("table", Random({256, 1024})).Op("mean", {{"X", {"table"}}}, {{"Out", {"out"}}});
  const ProcessMemory memory = Record([&] {
    Executor executor(Builtins(), first.scope, {.threads = 1});
    for (Network* net : {&first, &second}) net->Run(executor, {"out"}, Builtins());
  });
  EXPECT_EQ(memory.models.size(), 2);
  EXPECT_NEAR(memory.total_bytes / kMib, 1, 0.1);
}

}  // namespace
}  // namespace memory_use
}  // namespace scull::core
