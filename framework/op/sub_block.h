// What the ops that run a block, such as `while`, share with the framework.
#pragma once

#include "framework/op/op_def.h"

namespace scull::core {

// The slots of an op that runs a block. ResolveOps fills the first two, whatever the file lists.
inline constexpr const char* kBlockReadsSlot = "X";  // What the block reads and does not write.
inline constexpr const char* kBlockWritesSlot = "Out";
// An op with this input gets the values that its `Out` variables had before it, one for one.
inline constexpr const char* kPriorSlot = "Prior";

// Set on an assertion, and on each op whose block holds one, so that they run though nothing reads their results.
inline constexpr const char* kAssertsAttribute = "scull.asserts";

// One call of a control-flow op, as its kernel sees it.
class SubBlock {
 public:
  // Runs the block once, on what the earlier passes left.
  virtual void Run() = 0;
  // The newest value of the variable in one of the op's input slots.
  virtual const TensorView& Current(int slot) const = 0;
  // Sets the op's outputs.
  virtual void Finish() = 0;

 protected:
  ~SubBlock() = default;
};

}  // namespace scull::core
