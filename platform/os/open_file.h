// A file that is held open, and so stays readable whatever later happens to its name. Copies share it.
#pragma once

#include <memory>
#include <string>

namespace scull::core {

class OpenFile {
 public:
  OpenFile() = default;
  explicit OpenFile(const std::string& path);
  // A new, empty one in the temporary folder. It has no name, so not even a killed process leaves it behind.
  static OpenFile Unnamed();

  explicit operator bool() const { return descriptor_ != nullptr; }
  int descriptor() const { return *descriptor_; }
  // Leads to it in this process, for as long as it is held.
  std::string Path() const;

  // The copy appears whole or not at all.
  void CopyTo(const std::string& path) const;

 private:
  std::shared_ptr<const int> descriptor_;
};

}  // namespace scull::core
