#include <random>
#include <regex>

#include "framework/program/io/numpy_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "tests/framework/io/damage.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string Saved(const std::string& file) { return SourcePath("tests/data/paddle-2.6/image_network/" + file); }

std::string Npy(const std::string& dict, const std::string& data) {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(dict.size()) + '\0' + dict + data;
}

TEST(ProgramFile, ReadsTextAsEachReleaseAndEditorWritesIt) {
  const Program binary = ReadProgram(Saved("inference.pdmodel"));
  const std::string text = ProgramFileAsText(Saved("inference.pdmodel"));
  const std::string paddle3 = std::regex_replace(std::regex_replace(text, std::regex("LOD_TENSOR"), "DENSE_TENSOR"),
                                                 std::regex("lod_tensor"), "dense_tensor");
  for (const std::string& form :
       {text, paddle3, "\xef\xbb\xbf# it's a comment\r\n" + std::regex_replace(text, std::regex("\n"), "\r\n")}) {
    const Program program = ParseProgram(form, "text");
    EXPECT_EQ(program.blocks[0].ops.size(), binary.blocks[0].ops.size());
    EXPECT_EQ(program.FindVar("x")->shape, (Shape{-1, 3, -1, -1}));
    EXPECT_EQ(program.version, 2'006'002);
  }
  EXPECT_THAT(ErrorFrom([] { ParseProgram("blocks {\n idx: oops }", "m.pbtxt"); }),
              HasSubstr("m.pbtxt, line 2, column 7"));
}

TEST(ProgramFile, FindsTheVersionWhereEarlyReleasesPutIt) {
  EXPECT_EQ(ParseProgram("\x0a\x02\x08\x00\x12\x04\x08\xc0\x84\x3d"s, "early").StampedRelease(), Release::k1_8);
  EXPECT_EQ(ParseProgram("\x0a\x02\x08\x00"s, "unstamped").StampedRelease(), Release::k2_6);
}

TEST(ProgramFile, OrdersFeedsByColumnAndKeepsTheUsersSourceLine) {
  const Program program = ParseProgram(R"(blocks {
    ops { type: "feed" outputs { parameter: "Out" arguments: "b" } attrs { name: "col" type: INT i: 1 } }
    ops { type: "feed" outputs { parameter: "Out" arguments: "a" } attrs { name: "col" type: INT i: 0 }
          attrs { name: "op_callstack" type: STRINGS strings: ['  File "train.py", line 7\n', '  File "/x/paddle/io.py"'] } }
  })",
                                       "text");
  EXPECT_THAT(program.InputNames(), ElementsAre("a", "b"));
  EXPECT_EQ(program.blocks[0].ops[1].source_line, "File \"train.py\", line 7");
}

TEST(ProgramFile, RefusesAFeedOrFetchOfOtherThanOneVariable) {
  for (const auto& [op, cause] :
       {std::pair(R"(type: "fetch")", "fetch whose X names 0 variables"),
        {R"(type: "fetch" inputs { parameter: "X" arguments: ["a", "b"] })", "fetch whose X names 2 variables"},
        {R"(type: "feed" outputs { parameter: "Out" })", "feed whose Out names 0 variables"}}) {
    const std::string text = "blocks { ops { "s + op + " } }";
    EXPECT_THAT(ErrorFrom([&] { ParseProgram(text, "m.pbtxt"); }),
                AllOf(HasSubstr("m.pbtxt, block 0, op 0"), HasSubstr(cause)));
  }
}

TEST(ProgramFile, SaysWhatAWrongFileIs) {
  for (const auto& [bytes, kind] : {std::pair(""s, "is empty"),
                                    {"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"},
                                    {ReadFile(Saved("feed.npz")), ".npz"},
                                    {ReadFile(Saved("inference.pdiparams")), "a parameter file"},
                                    {R"({"architectures": []})", "JSON of another kind"},
                                    {"\x08\x07\x12\x0cPaddlePaddle", "an ONNX model"},
                                    {"\x02\0v2.12"s + std::string(32, '\0'), "a Paddle Lite model"},
                                    {"\x1f\x8b\x08", "a gzip archive"},
                                    {std::string(257, 'a') + "ustar  ", "a tar archive"},
                                    {"\n<!DOCTYPE html>", "a web page"},
                                    {"\xff\xfe\x62\0"s, "UTF-16"}}) {
    EXPECT_THAT(ErrorFrom([&text = bytes] { ParseProgram(text, "model"); }), HasSubstr(kind));
  }
}

TEST(ProgramFile, SurvivesDamage) {
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  LoadParameters(ReadProgram(Saved("inference.pdmodel")), Saved("inference.pdiparams"), scope);
  Executor executor(Builtins(), scope, {.threads = 1});
  const Tensor x = Random({1, 3, 4, 4}).ToTensor();
  const std::string bytes = ReadFile(Saved("inference.pdmodel"));
  // The end of the file lists ops' versions, and a program is whole without that.
  TryDamaged(bytes.substr(0, bytes.rfind("fetch")), [](const std::string& path) { ReadProgram(path); });
  std::mt19937 engine(2);
  int ran = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = bytes;
    for (int i = 0; i < 3; ++i) damaged[engine() % damaged.size()] = static_cast<char>(engine() % 16);
    ErrorFrom([&] {
      const auto program = std::make_shared<Program>(ParseProgram(damaged, "damaged"));
      ResolveOpsOrFail(*program, Release::k2_6, Builtins());
      std::vector<Tensor> results;
      executor.Run({program, {"x"}, program->DefaultFetches()}, std::array{x.view()}, results);
      ++ran;
    });
  }
  EXPECT_GT(ran, 0);
}

TEST(Resolve, ListsEveryProblemAtOnce) {
  TestProgram program;
  program.Op("gap", {}, {}).Op("gap", {}, {}).Op("warp\n", {}, {}).Op("relu", {}, {{"Out", {"y"}}});
  program.Op("relu", {{"X", {"x"}}, {"Extra", {"x"}}}, {{"Out", {"y"}}});
  EXPECT_THAT(ErrorFrom([&] { program.Run({}); }),
              AllOf(HasSubstr("gap (2 uses, first at block 0, op 0): no such op"), HasSubstr("warp\\x0a (1 use"),
                    HasSubstr("its input X is missing"), HasSubstr("its input Extra is not supported")));
}

TEST(Npy, ReadsEitherOrderOfBytesAndAxes) {
  const TemporaryFolder folder;
  const std::string data = "\0\1\0\4\0\2\0\5\0\3\0\6"s;
  const std::string path =
      folder.Write("a.npy", Npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", data));
  EXPECT_TRUE(Agrees(Array::From(ReadNpy(path)), Ints({2, 3}, {1, 2, 3, 4, 5, 6}, DataType::kInt16), 0));
  folder.Write("a.npy", Npy("{'descr': '|O', 'fortran_order': False, 'shape': (), }", ""));
  EXPECT_THAT(ErrorFrom([&] { ReadNpy(path); }), HasSubstr("a.npy: its dtype \"|O\" is not supported"));
  folder.Write("a.npy", Npy("{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999,), }", data));
  EXPECT_THAT(ErrorFrom([&] { ReadNpy(path); }), HasSubstr("truncated"));
}

TEST(Npz, ChecksTheCrcOfAnArrayWhoseDamagedShapeAsksForLess) {
  const TemporaryFolder folder;
  AtomicFile file(folder / "whole.npz");
  const NamedTensor array{"x", Random({9, 500}).ToTensor()};
  WriteNpz({&array, 1}, file);
  file.Commit();
  std::string bytes = ReadFile(folder / "whole.npz");
  bytes.at(bytes.find("(9, 500") + 1) = '1';
  EXPECT_THAT(ErrorFrom([&] { ReadNpz(folder.Write("damaged.npz", bytes)); }),
              HasSubstr("damaged.npz, array \"x\": the archive is damaged"));
}

TEST(Npz, KeepsNamesOrderAndValues) {
  const std::vector<std::pair<std::string, Array>> arrays = {
      {"z/scale_0@GRAD", Random({2, 3})}, {"标量", Ints({}, {7}, DataType::kInt64)}, {"empty", Random({0, 2})}};
  std::vector<NamedTensor> tensors;
  tensors.reserve(arrays.size());
  for (const auto& [name, array] : arrays) tensors.push_back({name, array.ToTensor()});
  const TemporaryFolder folder;
  AtomicFile file(folder / "out.npz");
  WriteNpz(tensors, file);
  file.Commit();
  tensors = ReadNpz(folder / "out.npz");
  ASSERT_EQ(tensors.size(), arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    EXPECT_EQ(tensors[i].name, arrays[i].first);
    EXPECT_TRUE(Agrees(Array::From(tensors[i].tensor), arrays[i].second, 0));
  }
  for (const std::string& path : {folder / "out.npz", Saved("feed.npz")}) {
    TryDamaged(ReadFile(path), [](const std::string& damaged) { ReadNpz(damaged); });
  }
}

}  // namespace
}  // namespace scull::core
