// Reading and writing files, with errors that name the file and writes that replace it whole or not at all.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace scull::core {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

// The system's words for `errno`.
std::string LastSystemError();

bool IsFile(const std::string& path);
bool IsFolder(const std::string& path);

// Refuses anything but a regular file, since reading a pipe or a device may never end.
FileHandle OpenForReading(const std::string& path);
std::string ReadFile(const std::string& path, size_t limit = SIZE_MAX);

// Makes the folders above `path` and checks that a file can be put there, leaving any file there as it is.
void RequireWritable(const std::string& path);

// A new, empty file in the system's temporary folder.
std::string CreateTemporaryFile();

// A number as it lies in memory, which is how Paddle's and numpy's files hold it.
template <typename T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// A file that appears whole on Commit, or not at all. It keeps the owner, group and permissions of one that it
// replaces. Devices and pipes are written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  // Where the bytes go until Commit, for libraries that open files by name.
  const std::string& staging_path() const { return staging_path_; }
  void Write(std::string_view bytes);
  // Waits until the disk has what was written, so that not even a power cut after Commit leaves half a file.
  void Sync();
  // Ends the writing. Nothing that follows needs room on the disk.
  void Close();
  void Commit();
  // Throws an Error that names the file and gives the cause in `errno`.
  [[noreturn]] void FailToWrite() const;

 private:
  std::string path_;
  std::string staging_path_;
  FileHandle file_;
};

}  // namespace scull::core
