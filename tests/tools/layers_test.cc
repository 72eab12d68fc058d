#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>

#include "tests/support/files.h"

namespace scull::core {
namespace {

using Folders = std::vector<std::string>;

Folders With(Folders folders, const Folders& more) {
  folders.insert(folders.end(), more.begin(), more.end());
  return folders;
}

// What each folder may include, beside itself and its sub-folders. A file goes by the deepest folder that it is in.
std::map<std::string, Folders> Layers() {
  const Folders core = {"proto", "platform", "framework/core"};
  const Folders op = With(core, {"framework/op"});
  const Folders program = With(op, {"framework/program"});
  const Folders plan = With(op, {"framework/plan"});
  const Folders graph = With(program, {"framework/plan", "framework/compiler/graph"});
  const Folders executor = With(program, {"framework/plan", "framework/compiler", "framework/runtime"});
  return {{"platform", {"proto"}},
          {"framework", {}},
          {"framework/core", core},
          {"framework/op", core},
          {"framework/program", op},
          {"framework/plan", op},
          {"framework/compiler", graph},
          {"framework/compiler/graph", graph},
          {"framework/compiler/passes", graph},
          {"framework/compiler/specialize", plan},
          {"framework/runtime", plan},
          {"framework/executor", executor},
          {"framework/parallel", With(program, {"framework/executor", "framework/compiler/graph"})},
          {"operators", program},
          {"report", {"proto", "platform"}},
          {"api", {"proto", "platform", "framework", "operators", "report", "scull"}},
          {"api/include", {"scull"}},
          {"examples", {"scull"}},
          {"python/bindings", {"proto", "platform", "framework", "report", "api", "scull"}},
          {"tools", {"proto", "platform", "framework", "operators", "report", "api", "scull"}}};
}

TEST(Layers, IncludeOnlyWhatLiesBelowThem) {
  const std::map<std::string, Folders> layers = Layers();
  int includes = 0;
  for (const auto& [layer, allowed] : layers) {
    std::filesystem::recursive_directory_iterator entry(SourcePath(layer));
    for (; entry != std::filesystem::end(entry); ++entry) {
      const std::string path = entry->path().lexically_relative(SourcePath("")).string();
      if (layers.contains(path)) entry.disable_recursion_pending();
      if (!entry->is_regular_file()) continue;
      EXPECT_NE(layer, "framework") << path << " is in no layer";
      std::ifstream file(entry->path());
      for (std::string line; std::getline(file, line);) {
        if (line.starts_with("#include <cu") && path.find("/nvidia/") == std::string::npos) {
          ADD_FAILURE() << path << " goes round the seam to NVIDIA's libraries: " << line;
        }
        if (!line.starts_with("#include \"")) continue;
        const auto holds_it = [&](const std::string& folder) { return line.starts_with("#include \"" + folder + "/"); };
        EXPECT_TRUE(holds_it(layer) || std::ranges::any_of(allowed, holds_it)) << path << ": " << line;
        ++includes;
      }
    }
  }
  EXPECT_GT(includes, 1000);
}

// The unity build compiles a folder's files as one. Two private functions of one name would then overload each other,
// and a call could reach the wrong one without any error.
TEST(Folders, HaveNoPrivateFunctionOfOneNameInTwoFiles) {
  const std::regex function(R"(^[A-Za-z][\w:<>&*, ]* ([A-Z]\w+)\()");
  std::map<std::string, std::string> first_file;  // By folder, language and name.
  for (const char* top : {"platform", "framework", "operators", "report", "api", "tools", "python/bindings"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(top))) {
      const std::filesystem::path& path = entry.path();
      if (path.extension() != ".cc" && path.extension() != ".cu") continue;
      if (path.string().find("/nvidia/") != std::string::npos) continue;  // Compiled file by file.
      std::ifstream file(path);
      bool is_private = false;
      for (std::string line, before; std::getline(file, line); before = line) {
        if (line.starts_with("#include <hwy/foreach_target.h>")) break;  // So is this.
        if (line == "namespace {") is_private = before.starts_with("namespace scull") || before.empty();
        if (line == "}  // namespace") is_private = false;
        std::smatch match;
        if (!is_private || !std::regex_search(line, match, function)) continue;
        const std::string key = path.parent_path().string() + path.extension().string() + " " + match.str(1);
        EXPECT_EQ(first_file.try_emplace(key, path).first->second, path.string()) << "both have " << match.str(1);
      }
    }
  }
  EXPECT_GT(first_file.size(), 200);
}

}  // namespace
}  // namespace scull::core
