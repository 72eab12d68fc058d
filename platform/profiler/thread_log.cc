#include "platform/profiler/thread_log.h"

#include <algorithm>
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
void ThreadLog::AppendToNextBlock(Record record) noexcept {
  const bool can_recycle = oldest_ != reading_.load(std::memory_order_acquire);
  if (dropped_open_ > 0 || (record.name != kEndRecord && !can_recycle && blocks_left_ <= 0)) return Drop(record);
  Block* block = nullptr;
  if (can_recycle) {
    block = std::exchange(oldest_, oldest_->next);
    block->next = nullptr;
    block->dropped.reset();
  } else {
    block = new Block;  // NOLINT(bugprone-unhandled-exception-at-new): without 64 KiB nothing else can run either.
    --blocks_left_;
  }
  newest_->next = block;  // The reader follows this only after it sees a cursor in the new block.
  newest_ = block;
  limit_ = block->records.data() + kBlockRecords;
  Publish(block->records.data(), record);
}

void ThreadLog::Drop(Record record) noexcept {
  if (record.name == kLaunchRecord) return;  // Its activity is counted when the reader finds no launch for it.
  dropped_open_ += record.name == kEndRecord ? -1 : 1;
  const std::lock_guard lock(dropped_mutex_);
  if (!newest_->dropped) newest_->dropped = std::make_unique<Aggregate>();
  newest_->dropped->Add(record);
}

std::vector<Aggregate::Row> ThreadLog::TakeDroppedAfter(Block& block) {
  const std::lock_guard lock(dropped_mutex_);
  return block.dropped ? block.dropped->TakeRows() : std::vector<Aggregate::Row>();
}

void ThreadLog::Drain(FunctionRef<void(std::span<const Record>)> consume,
                      FunctionRef<void(std::span<const Aggregate::Row>)> consume_dropped) {
  const Record* const published = cursor_.load(std::memory_order_acquire);
  const std::less_equal<const Record*> at_or_before;
  while (true) {
    Block* block = reading_.load(std::memory_order_relaxed);
    const Record* const end = block->records.data() + kBlockRecords;
    if (read_cursor_ == end) {
      const std::vector<Aggregate::Row> rows = TakeDroppedAfter(*block);
      if (std::ranges::any_of(rows, [](const Aggregate::Row& row) { return row.calls > 0; })) consume_dropped(rows);
    }
    if (read_cursor_ == published) return;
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
