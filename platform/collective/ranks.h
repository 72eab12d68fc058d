// Processes that a launcher started together. What is here needs no MPI.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "platform/collective/communicator.h"
#include "platform/function_ref.h"

namespace scull::core {

struct RankLaunch {
  int rank;
  int ranks;
  int local_rank;  // These two are among the ranks on this machine.
  int local_ranks;
  std::string job;
};

// Set from the start under Open MPI's mpirun, and under another launcher once this process has joined its job. Never
// if SCULL_MPI is 0.
const std::optional<RankLaunch>& CurrentLaunch();
void SetCurrentLaunch(const RankLaunch& launch);
inline bool IsFirstRank() { return !CurrentLaunch() || CurrentLaunch()->rank == 0; }

std::string PathOfRank(const std::string& path, int rank);
// "FILE.rank1" under any launcher, unless `path` is empty.
std::string PathOfThisRank(const std::string& path);

// This process among the ranks. After a failure on any of them, every call throws.
class Ranks : public Communicator {
 public:
  // Held through a step or a write, since the ranks must agree on their order.
  [[nodiscard]] std::unique_lock<std::mutex> Lock() { return std::unique_lock(mutex_); }

  // For rank 0: whether MeasureClocks is due.
  virtual bool AreClocksStale() const = 0;
  // Tells the profiler how this process's clock stands to rank 0's.
  virtual void MeasureClocks() = 0;

  // Rank 0 calls `write`, and the others wait until it has done so. It need not be called on the others at all.
  virtual void WriteOnFirst(FunctionRef<void()> write) = 0;

  // From here on, each AllGather also asks every rank `wants_stop`. So all learn of a stop in the same step.
  void AskAtEachGather(bool (*wants_stop)()) { wants_stop_ = wants_stop; }
  bool is_stop_agreed() const { return is_stop_agreed_; }

 protected:
  bool WantsStop() const { return wants_stop_ != nullptr && wants_stop_(); }
  void AgreeToStop() { is_stop_agreed_ = true; }

 private:
  bool (*wants_stop_)() = nullptr;
  bool is_stop_agreed_ = false;
  std::mutex mutex_;
};

// A C function in libscull_mpi.so, of no arguments, that returns a `Ranks*` once all ranks have called it.
inline constexpr const char* kMpiPluginEntry = "ScullJoinRanks";

}  // namespace scull::core
