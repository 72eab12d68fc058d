// Makes the processes of a machine take turns with a file or a folder that exists.
#pragma once

#include <string>

namespace scull::core {

class FileLock {
 public:
  // Waits for its turn, which ends with this object or its process.
  explicit FileLock(const std::string& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace scull::core
