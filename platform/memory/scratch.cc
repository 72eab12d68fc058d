#include "platform/memory/scratch.h"

#include <vector>

namespace scull::core {
namespace {

constexpr size_t kLargestKeptBytes = size_t{64} << 20;

struct ScratchStack {
  std::vector<Memory> levels;
  size_t depth = 0;
};
thread_local ScratchStack scratch_stack;

}  // namespace

void* PushScratch(size_t bytes) {
  ScratchStack& stack = scratch_stack;
  if (stack.depth == stack.levels.size()) stack.levels.emplace_back();
  stack.levels[stack.depth].Reserve(bytes);
  return stack.levels[stack.depth++].data();
}

void PopScratch() noexcept {
  ScratchStack& stack = scratch_stack;
  Memory& level = stack.levels[--stack.depth];
  if (level.bytes() > kLargestKeptBytes) level = Memory();
}

}  // namespace scull::core
