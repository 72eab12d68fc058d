#include "platform/profiler/thread_log.h"

#include <functional>
#include <utility>

namespace scull::core::profiler {

ThreadLog::ThreadLog(size_t limit_bytes)
    : newest_(new Block), oldest_(newest_), blocks_left_(static_cast<int64_t>(limit_bytes / sizeof(Block)) - 1) {
  reading_ = newest_;
  read_cursor_ = cursor_ = newest_->records.data();
  limit_ = newest_->records.data() + kBlockRecords;
}

ThreadLog::~ThreadLog() {
  while (oldest_ != nullptr) delete std::exchange(oldest_, oldest_->next);
}

// The block stays full while a dropped event is open, so the fast path never has to ask about dropping.
void ThreadLog::AppendToNextBlock(NameId name, uint32_t detail) noexcept {
  if (name == kEndRecord && dropped_open_ > 0) {
    --dropped_open_;
    return;
  }
  const bool can_recycle = oldest_ != reading_.load(std::memory_order_acquire);
  if (name != kEndRecord && (dropped_open_ > 0 || (!can_recycle && blocks_left_ <= 0))) {
    if (name == kLaunchRecord) return;  // Its activity is counted when the reader finds no launch for it.
    ++dropped_open_;
    dropped_.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  Block* block = nullptr;
  if (can_recycle) {
    block = std::exchange(oldest_, oldest_->next);
    block->next = nullptr;
  } else {
    block = new Block;  // NOLINT(bugprone-unhandled-exception-at-new): without 64 KiB nothing else can run either.
    --blocks_left_;
  }
  newest_->next = block;  // The reader follows this only after it sees a cursor in the new block.
  newest_ = block;
  limit_ = block->records.data() + kBlockRecords;
  Publish(block->records.data(), name, detail);
}

void ThreadLog::Drain(FunctionRef<void(std::span<const Record>)> consume) {
  const Record* const published = cursor_.load(std::memory_order_acquire);
  const std::less_equal<const Record*> at_or_before;
  while (read_cursor_ != published) {
    Block* block = reading_.load(std::memory_order_relaxed);
    const Record* const end = block->records.data() + kBlockRecords;
    if (read_cursor_ == end) {
      read_cursor_ = block->next->records.data();
      reading_.store(block->next, std::memory_order_release);
      continue;
    }
    const bool last_block = at_or_before(read_cursor_, published) && at_or_before(published, end);
    const std::span<const Record> records(read_cursor_, last_block ? published : end);
    read_cursor_ += records.size();
    consume(records);
  }
}

}  // namespace scull::core::profiler
