// Writes a dict of numpy arrays in pickle protocol 4. `python -m pickletools` spells out the result.
#pragma once

#include <string>
#include <string_view>

#include "framework/core/tensor.h"
#include "platform/os/file.h"

namespace scull::core {

class ArrayPickler {
 public:
  explicit ArrayPickler(const std::string& path);

  // How a file begins if its first array has this name.
  static std::string StartWith(std::string_view name);

  void Add(const std::string& name, const TensorView& array);
  // Ends the dict, and waits for the disk.
  void Finish();
  // Until then, any file at the path stays as it was.
  void Commit() { file_.Commit(); }

 private:
  AtomicFile file_;
};

}  // namespace scull::core
