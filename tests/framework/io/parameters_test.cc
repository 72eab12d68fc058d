#include "framework/program/io/parameters.h"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "framework/program/io/checkpoint.h"
#include "framework/program/io/model_files.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/os/file.h"
#include "tests/framework/io/damage.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string SavedBy(const std::string& file) { return SourcePath("tests/data/parameters/" + file); }
Program ProgramIn(const std::string& model) { return ReadProgram(FindPrograms(SavedBy(model)).main); }

void ExpectTheLayersWeights(const Program& program, const std::string& path) {
  SCOPED_TRACE(path);
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  LoadParameters(program, path, scope);
  EXPECT_TRUE(Agrees(Array::From(scope.Get("linear_0.w_0")), {{3, 2}, {-0.5, -0.25, 0, 0.25, 0.5, 0.75}}, 0));
  EXPECT_TRUE(Agrees(Array::From(scope.Get("linear_0.b_0")), {{2}, {7, -9}}, 0));
}

std::string ErrorFromLoading(const Program& program, const std::string& bytes) {
  const TemporaryFolder folder;
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  return ErrorFrom([&] { LoadParameters(program, folder.Write("file", bytes), scope); });
}

// A float32 tensor of one element, after `lod`.
std::string Record(const std::string& lod = std::string(8, '\0')) {
  return "\0\0\0\0"s + lod + "\0\0\0\0\4\0\0\0\x08\5\x10\1\0\0\x80\x3f"s;
}

const VarDesc kOneFloat{.persistable = true, .dtype = DataType::kFloat32, .is_stored = true, .shape = {1}};

TEST(Parameters, OfALargeFileAreHeldOnceAndReadAgainWhenNeeded) {
  constexpr int64_t kRows = 1 << 22;  // The varint in the record below.
  const std::string matrix = std::string(16, '\0') + "\x09\0\0\0\x08\5\x10\x80\x80\x80\2\x10\2"s +
                             std::string(8 * kRows - 4, '\0') + "\0\0\0\x40"s;
  Program declared{.blocks = {Block()}};
  declared.blocks[0].vars["b"] = declared.blocks[0].vars["w"] = kOneFloat;
  declared.blocks[0].vars["w"].shape = {kRows, 2};
  const TemporaryFolder folder;
  const std::string path = folder.Write("file", Record() + matrix);
  TestProgram program;
  program.Feed("x", {{1, kRows}, std::vector<double>(kRows, 3)}).State("w", Random({1}));
  program.Op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}});
  LoadParameters(declared, path, program.scope);
  Executor executor(Builtins(), program.scope);
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(0, 6));
    EXPECT_EQ(program.scope.FindOrAdd("w").DataOn(nullptr), nullptr);
  }
  EXPECT_EQ(program.scope.Get("w").data<float>()[2 * kRows - 1], 2);
  EXPECT_THAT(program.Run(executor, {"y", "y"}, Builtins())[1].values, ElementsAre(0, 6));

  // A copying tool may keep the size and the time.
  const auto written = std::filesystem::last_write_time(path);
  std::fstream(path, std::ios::in | std::ios::out).seekp(12345).put(1);
  std::filesystem::last_write_time(path, written);
  EXPECT_THAT(ErrorFrom([&] { program.Run(executor, {"w"}, Builtins()); }), HasSubstr("has been overwritten"));
  EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(0, 6));
}

TEST(Parameters, MustFitTheProgram) {
  const std::string prefix = SourcePath("tests/data/paddle-2.6/image_network/inference");
  Program program = ReadProgram(prefix + ".pdmodel");
  const std::string bytes = ReadFile(prefix + ".pdiparams");
  const TemporaryFolder folder;
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  TryDamaged(bytes, [&](const std::string& path) { LoadParameters(program, path, scope); });
  EXPECT_THAT(ErrorFromLoading(program, bytes + "xx"), HasSubstr("2 bytes beyond"));
  EXPECT_THAT(ErrorFromLoading(program, bytes.substr(0, 64)),
              HasSubstr("\"batch_norm_0.w_0\": the file ends before it"));
  EXPECT_THAT(ErrorFromLoading(program, "version https://git-lfs.github.com/spec/v1"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(ErrorFrom([&] { LoadParameters(program, folder / "", scope); }),
              HasSubstr("no file for the parameter \"batch_norm_0.b_0\""));
  program.blocks[0].vars["batch_norm_0.b_0"].shape = {11};
  EXPECT_THAT(ErrorFromLoading(program, bytes),
              HasSubstr("\"batch_norm_0.b_0\": the file has float32[10] but the program declares float32[11]"));
  program.blocks[0].vars["../secret"] = {.is_stored = true};
  EXPECT_THAT(ErrorFrom([&] { LoadParameters(program, folder / "", scope); }), HasSubstr("outside this folder"));
}

TEST(Parameters, KeepTheirLod) {
  const Program program{.blocks = {{.vars = {{"a", kOneFloat}}}}};
  const auto u64 = [](char value) { return value + std::string(7, '\0'); };
  const TemporaryFolder folder;
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  LoadParameters(program, folder.Write("file", Record(u64(1) + u64(24) + u64(0) + u64(0) + u64(1))), scope);
  EXPECT_THAT(scope.Get("a").type().lod.innermost(), ElementsAre(0, 0, 1));
  EXPECT_THAT(ErrorFromLoading(program, Record(u64(1) + u64(16) + u64(0) + u64(5))), HasSubstr("the LoD ends at 5"));
}

TEST(Parameters, OfSubBlocksCountOnceOrNotAtAll) {
  const Program program{
      .blocks = {{.vars = {{"b", kOneFloat}}}, {.parent = 0, .vars = {{"a", kOneFloat}, {"b", kOneFloat}}}}};
  const TemporaryFolder folder;
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  LoadParameters(program, folder.Write("outermost", Record()), scope);
  EXPECT_TRUE(scope.Has("b") && !scope.Has("a"));
  LoadParameters(program, folder.Write("all", Record() + Record()), scope);
  EXPECT_TRUE(scope.Has("a"));
  EXPECT_THAT(ErrorFromLoading(program, Record() + Record() + Record()), HasSubstr("bytes beyond"));
}

TEST(Pickles, AreReadInEachFormThatPaddleSaves) {
  for (const char* release : {"2.6", "3.3"}) {  // With numpy 1 and 2.
    const Program program = ProgramIn(release + "/dynamic"s);
    for (const char* form :
         {"protocol2", "protocol3", "protocol4", "protocol5", "nested", "eval", "fortran", "split"}) {
      ExpectTheLayersWeights(program, SavedBy(fmt::format("{}/dynamic/{}.pdparams", release, form)));
    }
  }
}

TEST(Pickles, FromPython2AreRead) {
  // Python 2.7's cPickle.dumps of an OrderedDict, with numpy 1.16.
  const std::string bytes =
      "\x80\2ccollections\nOrderedDict\nq\1]q\2(]q\3(X\x0c\0\0\0linear_0.w_0q\4cnumpy.core.multiarray\n_reconstruct\n"
      "q\5cnumpy\nndarray\nq\6K\0\x85U\1b\x87Rq\7(K\1K\3K\2\206cnumpy\ndtype\nq\x08U\2f4K\0K\1\x87Rq\t(K\3U\1<NNN"
      "J\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89U\x18\0\0\0\xbf\0\0\x80\xbe\0\0\0\0\0\0\x80>\0\0\0?\0\0@?tbe]q\n"
      "(U\x0clinear_0.b_0q\x0bh\5h\6K\0\x85U\1b\x87Rq\x0c(K\1K\2\x85h\t\x89U\x08\0\0\xe0@\0\0\x10\xc1tbee\x85Rq\r."s;
  const TemporaryFolder folder;
  ExpectTheLayersWeights(ProgramIn("2.6/dynamic"), folder.Write("old.pdparams", bytes));
}

TEST(Pickles, AreMatchedByStructuredNameWhereAnInfoFileGivesThem) {
  Program program = ProgramIn("2.6/dynamic");
  ExpectTheLayersWeights(program, SavedBy("2.6/dynamic/renamed.pdparams"));
  program.path = "elsewhere.pdmodel";
  EXPECT_THAT(ErrorFromLoading(program, ReadFile(SavedBy("2.6/dynamic/renamed.pdparams"))),
              HasSubstr("has no array for the parameter \"linear_0.b_0\""));
}

TEST(Pickles, MustFitTheProgram) {
  Program program = ProgramIn("2.6/dynamic");
  program.blocks[0].vars["linear_0.w_0"].shape = {2, 3};
  EXPECT_THAT(ErrorFromLoading(program, ReadFile(SavedBy("2.6/dynamic/protocol4.pdparams"))),
              HasSubstr("\"linear_0.w_0\": the file has float32[3, 2] but the program declares float32[2, 3]"));
}

TEST(Pickles, ThatCallForCodeOrForTooMuchWorkAreRefused) {
  std::string doubling = "\x80\2]q\0"s;  // Each list has the one before sixteen times.
  for (int level = 0; level < 12; ++level) {
    doubling += '(';
    for (int copy = 0; copy < 16; ++copy) doubling += "h\0"s;
    doubling += "tq\0"s;
  }
  for (const auto& [bytes, message] : {std::pair("\x80\2cos\ngetcwd\n)R."s, "calls for \"os.getcwd\""),
                                       {"\x80\4\x8c\2os\x8c\6getcwd\x93)R."s, "calls for \"os.getcwd\""},
                                       {"\x80\2c__builtin__\neval\nU\0031+1\x85R."s, "calls for eval"},
                                       {"\x80\2]q\0h\0a."s, "nested too deeply"},
                                       {doubling + '.', "far more names"},
                                       {"\x80\2" + std::string(3'000'000, 'N') + '.', "far more objects"},
                                       {"\x80\4\x8e\xff\xff\xff\xff\xff\xff\xff\xff."s, "truncated"},
                                       {"\x80\2h\7."s, "damaged"},
                                       {"(dp0\nS'linear_0.w_0'\n"s, "protocol 0"}}) {
    EXPECT_THAT(ErrorFromLoading(ProgramIn("2.6/dynamic"), bytes), HasSubstr(message));
  }
}

TEST(Pickles, SurviveDamage) {
  const Program program = ProgramIn("2.6/dynamic");
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  for (const char* form : {"protocol2", "protocol5", "nested", "eval", "split"}) {
    TryDamaged(ReadFile(SavedBy(fmt::format("2.6/dynamic/{}.pdparams", form))),
               [&](const std::string& path) { LoadParameters(program, path, scope); });
  }
}

// Real Paddle has loaded files of this very form; tests/data/make_parameter_files.py checks that again.
TEST(Checkpoint, OfFormat1LoadsAndIsWhatIsSaved) {
  const std::string stored = SourcePath("tests/data/checkpoints/v1");
  Program program = ReadProgram(FindPrograms(stored).main);
  ResolveOpsOrFail(program, Release::k2_6, Builtins());
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  const std::string parameters = FindParameters(program);
  LoadParameters(program, parameters, scope);
  EXPECT_TRUE(Agrees(Array::From(scope.Get("linear_2.w_0_beta1_pow_acc_0")), {{1}, {std::pow(0.9, 5)}}, 1e-6));

  const TemporaryFolder folder;
  CheckpointWriter(folder / "", program, scope).Save(NextBatchIn(parameters));
  ASSERT_THAT(folder.List(), ElementsAre("checkpoint.pdopt", "checkpoint.pdparams", "checkpoint.program"));
  for (const std::string& name : folder.List())
    EXPECT_TRUE(ReadFile(folder / name) == ReadFile(stored + "/" + name)) << name;
}

TEST(Checkpoint, BringsARecurrentLayersFlatWeightsUpToDate) {
  Program program{.path = SourcePath("tests/data/checkpoints/v1/checkpoint.program"), .blocks = {Block()}};
  program.blocks[0].ops = {{.type = "rnn", .inputs = {{"WeightList", {"w", "b"}}}}};
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  const auto set = [&](const std::string& name, const Array& value) {
    program.blocks[0].vars[name] = {
        .persistable = true, .dtype = value.dtype, .is_stored = true, .shape = value.shape, .is_parameter = true};
    scope.Set(name, value.ToTensor().view());
  };
  set("w", {{1, 2}, {1, 2}});
  set("b", {{1}, {3}});
  set("alike", {{3}, {3, 2, 1}});
  set("flat", {{3}, {1, 2, 3}});
  const TemporaryFolder folder;
  const CheckpointWriter writer(folder / "", program, scope);
  set("w", {{1, 2}, {7, 8}});
  writer.Save("");

  const std::unique_ptr<Scope> owned_loaded = NewScope();
  Scope& loaded = *owned_loaded;
  LoadParameters(program, folder / kCheckpointParameters, loaded);
  EXPECT_THAT(Array::From(loaded.Get("flat")).values, ElementsAre(7, 8, 3));
  EXPECT_THAT(Array::From(loaded.Get("alike")).values, ElementsAre(3, 2, 1));
}

}  // namespace
}  // namespace scull::core
