#include "platform/os/open_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {

OpenFile::OpenFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) Fail("{}: cannot be read: {}; check its permissions", Printable(path), LastSystemError());
  descriptor_.reset(new int(descriptor), [](const int* held) {
    close(*held);
    delete held;
  });
}

OpenFile OpenFile::Unnamed() {
  const std::string path = CreateTemporaryFile();
  const std::unique_ptr<const char, int (*)(const char*)> unlinked(path.c_str(), unlink);
  return OpenFile(path);
}

std::string OpenFile::Path() const { return fmt::format("/proc/self/fd/{}", descriptor()); }

void OpenFile::CopyTo(const std::string& path) const {
  AtomicFile target(path);
  std::vector<char> buffer(size_t{1} << 20);
  for (off_t done = 0;;) {
    const ssize_t count = pread(descriptor(), buffer.data(), buffer.size(), done);
    if (count < 0) target.FailToWrite();
    if (count == 0) break;
    target.Write({buffer.data(), static_cast<size_t>(count)});
    done += count;
  }
  target.Commit();
}

}  // namespace scull::core
