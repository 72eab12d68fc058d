#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "tests/support/files.h"

namespace scull::core {
namespace {

TEST(Layers, IncludeOnlyWhatLiesBelowThem) {
  const std::map<std::string, std::set<std::string>> may_use = {
      {"platform", {"proto"}},
      {"framework", {"proto", "platform"}},
      {"operators", {"platform", "framework"}},
      {"report", {"proto", "platform"}},
      {"api", {"proto", "platform", "framework", "operators", "report", "scull"}},
      {"api/include", {"scull"}},
      {"examples", {"scull"}},
      {"python/bindings", {"proto", "platform", "framework", "report", "api", "scull", "python"}},
      {"tools", {"proto", "platform", "framework", "operators", "report", "api", "scull"}}};
  int includes = 0;
  for (const auto& [layer, allowed] : may_use) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(layer))) {
      if (!entry.is_regular_file()) continue;
      const std::string path = entry.path().string();
      std::ifstream file(path);
      for (std::string line; std::getline(file, line);) {
        if (line.starts_with("#include <cu") && path.find("/nvidia/") == std::string::npos) {
          ADD_FAILURE() << path << " goes round the seam to NVIDIA's libraries: " << line;
        }
        if (!line.starts_with("#include \"")) continue;
        const std::string used = line.substr(10, line.find('/') - 10);
        EXPECT_TRUE(used == layer || allowed.contains(used)) << path << ": " << line;
        ++includes;
      }
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
}  // namespace scull::core
