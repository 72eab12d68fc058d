#include "platform/memory/scratch.h"

#include <vector>

#include "platform/memory/memory_pool.h"

namespace scull::core {
namespace {

// More comes from the process's pool, so that one large input does not stay with every thread for good.
constexpr size_t kLargestKeptBytes = size_t{2} << 20;

struct ScratchLevel {
  Memory kept;
  Memory borrowed;
};

struct ScratchStack {
  std::vector<ScratchLevel> levels;
  size_t depth = 0;
};
thread_local ScratchStack scratch_stack;

}  // namespace

void* PushScratch(size_t bytes) {
  ScratchStack& stack = scratch_stack;
  if (stack.depth == stack.levels.size()) stack.levels.emplace_back();
  ScratchLevel& level = stack.levels[stack.depth];
  Memory& memory = bytes > kLargestKeptBytes ? level.borrowed : level.kept;
  memory.Reserve(bytes, bytes > kLargestKeptBytes ? MemoryPool::OfProcess().buffers() : HostAllocator());
  ++stack.depth;
  return memory.data();
}

void PopScratch() noexcept {
  ScratchStack& stack = scratch_stack;
  if (Memory& borrowed = stack.levels[--stack.depth].borrowed; borrowed.data() != nullptr) borrowed = Memory();
}

}  // namespace scull::core
