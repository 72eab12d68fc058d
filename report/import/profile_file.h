// Any profile that scull reads, gzipped or not and recognised by its content, as a timeline. Another profiler's file is
// converted into a temporary one, so every view has a single kind of input.
#pragma once

#include <memory>
#include <string>

#include "platform/profiler/timeline.h"

namespace scull::core {

class ProfileFile {
 public:
  explicit ProfileFile(const std::string& path);

  const profiler::Timeline& timeline() const { return *timeline_; }
  profiler::Timeline& timeline() { return *timeline_; }

 private:
  std::unique_ptr<profiler::Timeline> timeline_;
};

}  // namespace scull::core
