#pragma once

#include <gmock/gmock.h>

#include <string>

#include "platform/function_ref.h"

namespace scull::core {

// A path in the source tree. SCULL_SOURCE_DIR in the environment moves the tree, for binaries taken elsewhere.
std::string SourcePath(const std::string& relative);
// A path in the folder of other people's models that may lie beside the tree.
std::string SharedPath(const std::string& relative);
bool HasSharedFolder();

// A folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view bytes) const;
  std::vector<std::string> List() const;

 private:
  std::string path_;
};

// The message of the Error that `action` throws, or "(no error)".
std::string ErrorFrom(FunctionRef<void()> action);

}  // namespace scull::core
