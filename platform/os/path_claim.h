// Keeps the scull processes of a machine from writing to one path at once. It makes no file, outlasts renames over the
// path, and ends with its process. A forked child has none of its parent's.
#pragma once

#include <memory>
#include <string>

namespace scull::core {

class PathClaim {
 public:
  // Null if the path is claimed already. Its folder should exist: where no lock can be had, every claim succeeds.
  static std::unique_ptr<PathClaim> Try(const std::string& path);
  ~PathClaim();
  PathClaim(const PathClaim&) = delete;
  PathClaim& operator=(const PathClaim&) = delete;

 private:
  explicit PathClaim(const std::string& folder);

  int folder_;
};

}  // namespace scull::core
