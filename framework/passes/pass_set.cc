#include "framework/passes/passes.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {

PassSet PassSet::Parse(std::string_view text) {
  if (text == "all") return {};
  PassSet passes{false, false, false};
  if (text == "none") return passes;
  for (const std::string& name : Split(text, ',')) {
    if (name == "remove_dead_code") {
      passes.remove_dead_code = true;
    } else if (name == "fuse_convolution") {
      passes.fuse_convolution = true;
    } else if (name == "plan_memory") {
      passes.plan_memory = true;
    } else {
      Fail("{} is not a pass; use all, none, or some of remove_dead_code,fuse_convolution,plan_memory", Quote(name));
    }
  }
  return passes;
}

}  // namespace scull::core
