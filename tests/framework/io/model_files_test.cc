#include "framework/program/io/model_files.h"

#include <map>

#include "framework/program/io/program_file.h"
#include "platform/os/file.h"
#include "tests/support/files.h"

namespace scull::core {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

enum Content { kBinary, kText, kJson, kCombined, kPickle, kConfig, kPointer, kOnnx, kLite, kArchive };

std::string BytesOf(Content content) {
  const std::string old = SourcePath("tests/data/parameters/2.6/dynamic/");
  const std::map<Content, std::string> bytes = {
      {kBinary, ReadFile(old + "model.pdmodel")},
      {kText, "\xef\xbb\xbf" + ProgramFileAsText(old + "model.pdmodel")},
      {kJson, "\xef\xbb\xbf\r\n" + ReadFile(SourcePath("tests/data/parameters/3.3/dynamic/model.json"))},
      {kCombined, ReadFile(old + "model.pdiparams")},
      {kPickle, ReadFile(old + "protocol4.pdparams")},
      {kConfig, R"({"version": {"program": "base_code"}})"},
      {kPointer, "version https://git-lfs.github.com/spec/v1\n"},
      {kOnnx, "\x08\x08\x3a\x80\x01"},
      {kLite, "\x02\0v2.12"s + std::string(32, '\0')},
      {kArchive, std::string(257, 'a') + "ustar  "}};
  return bytes.at(content);
}

struct Arrangement {
  std::map<std::string, Content> files;
  std::vector<std::string> ways_to_name_it;
  std::string outcome;  // The program, the startup program and the parameters, or a part of the error.
};

std::string Outcome(const std::string& root, const std::string& model) {
  std::string outcome;
  const std::string error = ErrorFrom([&] {
    const ProgramFiles files = FindPrograms(root + model);
    const std::string parameters = FindParameters(ReadProgram(files.main), files.parameters);
    for (const std::string& path : {files.main, files.startup, parameters}) {
      outcome += "<" + path.substr(std::min(root.size(), path.size())) + ">";
    }
  });
  return outcome.empty() ? error : outcome;
}

void ExpectOutcomes(const std::vector<Arrangement>& arrangements) {
  for (const Arrangement& arrangement : arrangements) {
    const TemporaryFolder folder;
    for (const auto& [name, content] : arrangement.files) folder.Write("模型 a/" + name, BytesOf(content));
    for (const std::string& model : arrangement.ways_to_name_it) {
      EXPECT_THAT(Outcome(folder / "模型 a/", model), HasSubstr(arrangement.outcome)) << "given as " << model;
    }
  }
}

TEST(ModelFiles, AreFoundInEachUsualLayout) {
  ExpectOutcomes({
      {{{"inference.pdmodel", kBinary}, {"inference.pdiparams", kCombined}, {"inference.pdiparams.info", kPickle}},
       {"", "inference", "inference.pdmodel", "inference.pdiparams", "inference.pdiparams.info"},
       "<inference.pdmodel><><inference.pdiparams>"},
      {{{"model.json", kJson}, {"model.pdiparams", kCombined}, {"config.json", kConfig}, {"._model.json", kJson}},
       {"", "model", "model.json", "model.pdiparams"},
       "<model.json><><model.pdiparams>"},
      {{{"m.json", kJson}, {"m.pdmodel", kBinary}, {"m.pdiparams", kCombined}},
       {"", "m", "m.pdiparams"},
       "<m.pdmodel><><m.pdiparams>"},
      {{{"__model__", kBinary}, {"__model__.main_program", kBinary}, {"__params__", kCombined}},
       {"", "__model__", "__params__"},
       "<__model__><><__params__>"},
      {{{"model", kBinary}, {"params", kCombined}, {"best.pdparams", kPickle}},
       {"", "model", "params"},
       "<model><><params>"},
      {{{"graph", kText}, {"weights.bin", kCombined}}, {"", "weights.bin"}, "<graph><><weights.bin>"},
      {{{"v/__model__.json", kJson}, {"v/linear_0.b_0", kCombined}, {"v/linear_0.w_0", kCombined}},
       {"v", "v/linear_0.w_0"},
       "<v/__model__.json><><v>"},
      {{{"a/b/m.pdmodel", kBinary}, {"a/b/m.pdiparams", kCombined}, {"__MACOSX/a/x", kConfig}, {"a.tar", kArchive}},
       {""},
       "<a/b/m.pdmodel><><a/b/m.pdiparams>"},
      {{{"main.json", kJson}, {"startup.json", kJson}, {"main.pdparams", kPickle}, {"main.pdopt", kPickle}},
       {""},
       "<main.json><startup.json><main.pdparams>"},
      {{{"m.pdmodel", kBinary}, {"m.pdparams", kPickle}, {"m.pdopt", kPickle}},
       {"", "m", "m.pdparams", "m.pdopt"},
       "<m.pdmodel><><m.pdparams>"},
      {{{"main", kBinary},
        {"main.pbtxt", kText},
        {"test_program", kBinary},
        {"startup", kBinary},
        {"startup.pbtxt", kText}},
       {""},
       "<main><startup><>"},
      {{{"a.pdmodel", kBinary}, {"b.pdmodel", kBinary}, {"b.pdiparams", kCombined}}, {"a"}, "<a.pdmodel><><>"},
  });
}

TEST(ModelFiles, ThatAreSomethingElseAreNamed) {
  ExpectOutcomes({
      {{{"a.pdmodel", kBinary}, {"b.json", kJson}}, {""}, "holds 2 programs"},
      {{{"__model__", kBinary}, {"inference.pdmodel", kBinary}}, {""}, "holds 2 programs"},
      {{{"det/m.pdmodel", kBinary}, {"rec/m.pdmodel", kBinary}}, {""}, "name one of the folders in it"},
      {{{"m", kBinary}, {"a.bin", kCombined}, {"b.bin", kCombined}}, {""}, "several parameter files"},
      {{{"m.pdmodel", kPointer}, {"m.pdiparams", kPointer}}, {"", "m", "m.pdmodel", "m.pdiparams"}, "Git LFS pointer"},
      {{{"m.json", kPointer}, {"m.pdiparams", kPointer}}, {"", "m", "m.json", "m.pdiparams"}, "Git LFS pointer"},
      {{{"m.onnx", kOnnx}, {"config.json", kConfig}}, {"", "m.onnx"}, "is an ONNX model"},
      {{{"m.nb", kLite}}, {"", "m.nb"}, "is a Paddle Lite model"},
      {{{"m.tar", kArchive}}, {"", "m.tar"}, "is a tar archive (unpack it)"},
      {{{"best.pdparams", kPickle}}, {"", "best", "best.pdparams"}, "paddle.jit.save"},
      {{{"config.json", kConfig}}, {""}, "holds no Paddle program"},
  });
}

TEST(ModelFiles, ParametersMayBeNamedByFolderOrPrefix) {
  const Program program = ParseProgram(BytesOf(kBinary), "model");
  const TemporaryFolder folder;
  const std::string parameters = folder.Write("epoch_3.pdparams", BytesOf(kPickle));
  for (const std::string& path : {folder / "", folder / "epoch_3", folder.Write("epoch_3.pdopt", BytesOf(kPickle))}) {
    EXPECT_EQ(ResolveParameters(program, path), parameters);
  }
}

}  // namespace
}  // namespace scull::core
