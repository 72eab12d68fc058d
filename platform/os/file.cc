#include "platform/os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailAt(const std::string& path, std::string_view cause) {
  Fail("{}: cannot be written: {}; choose another path", Printable(path), cause);
}

bool IsDeviceOrPipe(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Renaming over a symbolic link would replace the link, not the file that it names.
std::string FollowLinks(const std::string& path) {
  std::error_code error;
  // `exists` has the system follow it, which refuses another user's link in a shared folder such as /tmp.
  if (!fs::is_symlink(path, error) || !fs::exists(path, error)) return path;
  const fs::path target = fs::canonical(path, error);
  return error ? path : target.string();
}

// Nobody may read a file who could not read the one that it replaces. Whatever fails here leaves it more private.
void CopyAccess(const std::string& from, const struct stat& old, int to) {
  constexpr const char* kAcl = "system.posix_acl_access";
  const bool has_group = fchown(to, old.st_uid, old.st_gid) == 0 || fchown(to, -1, old.st_gid) == 0;
  std::string acl(std::max<ssize_t>(getxattr(from.c_str(), kAcl, nullptr, 0), 0), '\0');
  fremovexattr(to, kAcl);  // The folder's default.
  const bool has_acl = acl.empty() || (has_group && getxattr(from.c_str(), kAcl, acl.data(), acl.size()) > 0 &&
                                       fsetxattr(to, kAcl, acl.data(), acl.size(), 0) == 0);
  fchmod(to, old.st_mode & (has_group && has_acl ? ACCESSPERMS : S_IRWXU));
}

// Fails as fopen does, also if `path` exists.
FileHandle CreateReplacement(const std::string& path, const std::string& replaced) {
  struct stat old {};
  const bool replaces = stat(replaced.c_str(), &old) == 0;
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (file < 0) return nullptr;
  if (replaces) CopyAccess(replaced, old, file);
  return FileHandle(fdopen(file, "w"));
}

}  // namespace

std::string LastSystemError() { return std::generic_category().message(errno); }

bool IsFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

FileHandle OpenForReading(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) Fail("{}: cannot be read: {}; check the path", Printable(path), error.message());
  if (!fs::is_regular_file(status)) {
    Fail("{}: is {}; name a file", Printable(path), fs::is_directory(status) ? "a folder" : "a pipe or a device");
  }
  FileHandle file(std::fopen(path.c_str(), "rbe"));
  if (!file) Fail("{}: cannot be read: {}; check its permissions", Printable(path), LastSystemError());
  return file;
}

std::string ReadFile(const std::string& path, size_t limit) {
  const FileHandle file = OpenForReading(path);
  std::string bytes(std::min<size_t>(fs::file_size(path), limit), '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) Fail("{}: cannot be read: {}; check the disk", Printable(path), LastSystemError());
  return bytes;
}

void RequireWritable(const std::string& path) { const AtomicFile trial(path); }

std::string CreateTemporaryFile() {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  if (error) folder = "/tmp";
  std::string path = (folder / "scull-XXXXXX").string();
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) {
    Fail("{}: cannot hold a temporary file: {}; set TMPDIR to another folder", Printable(folder.string()),
         LastSystemError());
  }
  close(descriptor);
  return path;
}

AtomicFile::AtomicFile(const std::string& path) : path_(path), staging_path_(path) {
  std::error_code error;
  if (path.empty() || path.back() == '/' || fs::is_directory(path, error)) FailAt(path, "it names a folder");
  if (IsDeviceOrPipe(path)) {
    file_.reset(std::fopen(path.c_str(), "we"));
  } else {
    path_ = FollowLinks(path);
    if (fs::exists(path_, error) && access(path_.c_str(), W_OK) != 0) FailAt(path, LastSystemError());
    if (error) FailAt(path, error.message());
    const fs::path folder = fs::path(path_).parent_path();
    if (!folder.empty()) fs::create_directories(folder, error);
    if (error) FailAt(path, error.message());
    static std::atomic<int> serial = 0;
    do {  // A killed run may have left the name, since containers give out the same process ids again.
      staging_path_ = (folder / fmt::format(".scull-{}-{}.partial", getpid(), serial++)).string();
      file_ = CreateReplacement(staging_path_, path_);
    } while (!file_ && errno == EEXIST);
  }
  if (!file_) FailAt(path, LastSystemError());
}

AtomicFile::~AtomicFile() {
  if (staging_path_ != path_) std::remove(staging_path_.c_str());
}

void AtomicFile::Write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) FailToWrite();
}

void AtomicFile::Sync() {
  if (std::fflush(file_.get()) != 0 || (fsync(fileno(file_.get())) != 0 && errno != EINVAL)) FailToWrite();
}

void AtomicFile::FailToWrite() const { FailAt(path_, LastSystemError()); }

void AtomicFile::Close() {
  if (file_ && std::fclose(file_.release()) != 0) FailToWrite();
}

void AtomicFile::Commit() {
  Close();
  if (staging_path_ == path_) return;
  if (std::rename(staging_path_.c_str(), path_.c_str()) != 0) FailToWrite();
  staging_path_ = path_;
}

}  // namespace scull::core
