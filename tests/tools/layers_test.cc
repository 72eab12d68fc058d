#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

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

}  // namespace
}  // namespace scull::core
