// The arithmetic of one step, op for op as the program is written.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "tools/random_inputs.h"

namespace scull::tools {

struct Flops {
  int64_t total = 0;
  std::map<std::string, int64_t> by_op;
  // The ops that are not counted, because their shapes depend on data or they are in a sub-block.
  uint64_t uncounted_ops = 0;
};

// The program's ops have been resolved. Parameters have their declared shapes, so no files are needed.
Flops CountFlops(const std::shared_ptr<const core::Program>& program, const InputTypeMap& inputs);

}  // namespace scull::tools
