// A claim is a lock on one byte of the path's folder, at the checksum of its name. A folder opens only for reading and
// so takes only shared locks: each claimant takes one, and then asks whether anybody else has one too.
#include "platform/os/path_claim.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <chrono>
#include <filesystem>
#include <random>
#include <thread>
#include <utility>

#include "platform/os/fork.h"

namespace scull::core {
namespace {

constexpr int kAttempts = 8;
constexpr unsigned kLongestPauseUs = 4000;

// Returns the kind of lock that the system leaves in the request, or F_UNLCK if it refuses that.
int Lock(int folder, int command, int kind, off_t byte) {
  struct flock lock {};
  lock.l_type = static_cast<int16_t>(kind);
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  return fcntl(folder, command, &lock) == 0 ? lock.l_type : F_UNLCK;
}

}  // namespace

std::unique_ptr<PathClaim> PathClaim::Try(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  const std::string name = resolved.filename();
  const auto byte = static_cast<off_t>(crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
  std::unique_ptr<PathClaim> claim(new PathClaim(resolved.parent_path()));
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Lock(claim->folder_, F_OFD_SETLK, F_RDLCK, byte);
    if (Lock(claim->folder_, F_OFD_GETLK, F_WRLCK, byte) == F_UNLCK) return claim;
    // Two that ask at once see each other, so both step back for a random time.
    Lock(claim->folder_, F_OFD_SETLK, F_UNLCK, byte);
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % kLongestPauseUs));
  }
  return nullptr;
}

PathClaim::PathClaim(const std::string& folder) : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  WatchForks(this, [this] { close(std::exchange(folder_, -1)); });
}

PathClaim::~PathClaim() {
  // A child that is being started shares the lock until its exec, so closing alone might not end it.
  struct flock all {};
  all.l_type = F_UNLCK;
  fcntl(folder_, F_OFD_SETLK, &all);
  UnwatchForks(this);
  close(folder_);
}

}  // namespace scull::core
