// Keeps the newest events in memory, and only the totals of older ones. It becomes a file when the recording stops,
// and another whenever a step has been slow. Until then the file has the totals of all, for a reader or a crash.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <variant>

#include "platform/profiler/options.h"
#include "platform/profiler/timeline_sink.h"

namespace scull::core::profiler {

class Ring final : public TimelineSink {
 public:
  static constexpr int kDumpsKept = 20;

  // With an empty `path` the file has no name, and is written only at the stop.
  Ring(std::string path, proto::Recording recording, const int64_t& start_ns, size_t limit_bytes, int64_t slow_step_ns);

  void AddRecords(const ThreadIdentity& thread, std::span<const Record> records) override;
  void AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) override;
  void AddPlan(proto::Plan plan) override;
  void AddDeviceActivity(const DeviceActivityBatch& batch) override;
  void RetireThread(const ThreadIdentity& thread) override;
  void RetirePlan(uint32_t first_node_id) override;

  void Flush(const proto::Totals& totals) override;
  const std::string& write_error() const override { return write_error_; }
  OpenFile file() const override { return file_ || !totals_alone_ ? file_ : totals_alone_->file(); }
  OpenFile Snapshot(const proto::Totals& totals) override { return WriteFile("", totals); }

  // Sums the oldest events until the rest fit. Flush does so too.
  void Trim();

 private:
  struct Thread {
    ThreadIdentity identity;
    Aggregate evicted;
    std::vector<Record> open;  // As of its newest record.
  };
  struct Records {
    uint64_t thread;
    std::vector<Record> records;
  };
  struct Rows {
    uint64_t thread;
    std::vector<Aggregate::Row> rows;
  };
  struct ThreadExit {
    uint64_t thread;
  };
  struct PlanExit {
    uint32_t first_node_id;
  };
  using Item = std::variant<Records, Rows, DeviceActivityBatch, ThreadExit, PlanExit>;

  Thread& ThreadOf(const ThreadIdentity& identity);
  void Push(Item item, size_t bytes);
  void WatchSteps(Thread& thread, std::span<const Record> records);
  void Evict(const Item& item);
  void DumpSlowStep(proto::Totals totals);
  void WriteTo(TimelineSink& writer, proto::Totals totals) const;
  OpenFile WriteFile(const std::string& path, const proto::Totals& totals) const;
  // Returns nothing if it fails.
  OpenFile TryToWriteFile(const std::string& path, const proto::Totals& totals);

  const std::string path_;
  const proto::Recording recording_;
  const int64_t& start_ns_;
  const size_t limit_bytes_;
  const int64_t slow_step_ns_;
  const std::unique_ptr<Ring> totals_alone_;  // A ring of no size that gets all that this does, unless this is one.

  std::deque<std::pair<Item, size_t>> items_;  // Oldest first, each with its bytes.
  size_t bytes_ = 0;
  std::map<uint64_t, Thread> threads_;  // By serial.
  Aggregate exited_threads_;
  std::map<uint32_t, proto::Plan> plans_;
  uint64_t evicted_activities_ = 0;

  int64_t slowest_undumped_ns_ = 0;
  uint64_t slow_steps_ = 0;
  int dumps_ = 0;
  std::optional<uint64_t> last_dump_ns_;
  std::optional<uint64_t> last_write_ns_;
  std::string write_error_;
  OpenFile file_;
};

}  // namespace scull::core::profiler
