#include "platform/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {

FileLock::FileLock(const std::string& path) : descriptor_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  // NFS locks only what is open for writing, which a folder cannot be.
  if (descriptor_ < 0 && errno == EISDIR) descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) Fail("{}: cannot be opened: {}", Printable(path), LastSystemError());
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile shares the lock, so closing might not end it.
  close(descriptor_);
}

}  // namespace scull::core
