// One thread's records: a queue from its owner to one reader, without locks, in a chain of recycled blocks.
//
// Begins and ends always balance. When the reader is `limit_bytes` behind, an event that begins is dropped with all
// that it encloses, and only aggregated; an event that was recorded always gets its end.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "platform/function_ref.h"
#include "platform/memory/allocator.h"
#include "platform/os/clock.h"
#include "platform/profiler/aggregate.h"

namespace scull::core::profiler {

class ThreadLog {
 public:
  static constexpr size_t kBlockRecords = 4095;

  explicit ThreadLog(size_t limit_bytes = size_t{64} << 20);
  ~ThreadLog();
  ThreadLog(const ThreadLog&) = delete;
  ThreadLog& operator=(const ThreadLog&) = delete;

  // For the owner.
  void Append(NameId name, uint32_t detail, uint64_t ticks = Ticks()) noexcept {
    Record* place = cursor_.load(std::memory_order_relaxed);
    if (place == limit_) [[unlikely]] {
      return AppendToNextBlock({ticks, name, detail});
    }
    Publish(place, {ticks, name, detail});
  }

  // For the reader.
  void Drain(FunctionRef<void(std::span<const Record>)> consume,
             FunctionRef<void(std::span<const Aggregate::Row>)> consume_dropped);

 private:
  struct Block {
    std::array<Record, kBlockRecords> records;
    Block* next = nullptr;
    std::unique_ptr<Aggregate> dropped;  // After its last record. Guarded by `dropped_mutex_`.
  };

  void Publish(Record* place, Record record) noexcept {
    *place = record;
    // The reader's core has the block's lines from last time, and a store that waits for one holds up the op's own.
    __builtin_prefetch(reinterpret_cast<const char*>(place) + 2 * kCacheLineBytes, 1);
    cursor_.store(place + 1, std::memory_order_release);
  }
  void AppendToNextBlock(Record record) noexcept;
  void Drop(Record record) noexcept;
  std::vector<Aggregate::Row> TakeDroppedAfter(Block& block);

  std::atomic<Record*> cursor_;
  Record* limit_;
  Block* newest_;
  Block* oldest_;  // The reader is done with the blocks from here up to `reading_`.
  int64_t blocks_left_;
  int64_t dropped_open_ = 0;
  std::mutex dropped_mutex_;

  alignas(kCacheLineBytes) std::atomic<Block*> reading_;
  const Record* read_cursor_;
};

}  // namespace scull::core::profiler
