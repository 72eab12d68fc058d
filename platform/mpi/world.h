#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "platform/function_ref.h"

namespace scull::core {

// MPI itself, with waits that end when another rank fails or leaves. MPI has no way to call a collective off, so ranks
// tell each other in notices, and after a failure nobody calls MPI again: its requests may point to freed memory.
// For one thread at a time.
class MpiWorld {
 public:
  // Once `wants_stop` says so, rank 0 soon gives up a wait: the rank that it waits for may have been killed.
  explicit MpiWorld(std::function<bool()> wants_stop);

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm comm() const { return comm_; }

  void Check(int status, const char* call);
  void RequireIntact() const;

  // Call before each thing that all ranks do together.
  void BeginRound();
  // While `is_urgent` says no, it leaves the core to others between looks.
  void Await(MPI_Request& request, FunctionRef<bool()> is_urgent);
  void Await(MPI_Request& request);

  // Rank 0 announces each file that it has written for all, and the others may wait for that.
  void AnnounceWrite();
  void AwaitWrite();

  void Abandon(const std::string& why) noexcept;
  // In the child of a fork.
  void Disown() { failure_ = "this process is a fork of a rank, and cannot take its place; train in the rank itself"; }
  // At the process's exit. After a good one it waits for the others, and shuts MPI down.
  void Leave(int exit_status) noexcept;

 private:
  struct Notice {
    enum Kind : uint32_t { kFailed, kLeft, kWrote };
    Kind kind;
    int rank;
    uint64_t rounds;
    std::array<char, 1000> text;
  };

  void Listen();
  void ReadNotices();
  void Tell(Notice::Kind kind, const std::string& text);
  void WaitUntil(FunctionRef<bool()> is_done, FunctionRef<bool()> is_urgent);
  [[noreturn]] void Break(const std::string& why);

  const std::function<bool()> wants_stop_;
  const int64_t longest_wait_s_;
  bool owns_mpi_ = false;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  uint64_t rounds_ = 0;
  Notice incoming_{};
  Notice outgoing_{};
  MPI_Request listening_ = MPI_REQUEST_NULL;
  std::vector<Notice> departures_;
  std::vector<uint64_t> writes_;  // That rank 0 announced and this rank has not waited for, as their rounds.
  std::string failure_;
};

}  // namespace scull::core
