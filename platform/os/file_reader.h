// Reads a binary file whose lengths cannot be trusted. Once it is open, errors do not name it.
#pragma once

#include <optional>
#include <string>

#include "platform/os/file.h"

namespace scull::core {

// A file on disk, or a file's contents in memory that outlives its readers. Then `path` only names it in messages.
struct FileSource {
  FileSource(std::string path, std::optional<std::string_view> contents = {})  // NOLINT: any path is a source.
      : path(std::move(path)), contents(contents) {}

  // Its first bytes.
  std::string Head(size_t limit) const;

  std::string path;
  std::optional<std::string_view> contents;
};

class FileReader {
 public:
  explicit FileReader(const FileSource& source);

  const FileSource& source() const { return source_; }
  const std::string& path() const { return source_.path; }
  uint64_t position() const { return position_; }
  uint64_t bytes_left() const { return size_ - position_; }

  // Call it before allocating for a length that the file gives.
  void RequireLeft(uint64_t bytes) const;
  void Seek(uint64_t position);
  void Skip(uint64_t bytes);
  void Read(void* out, size_t bytes);
  std::string ReadString(uint64_t bytes);
  // These two are for a file on disk, and any thread. The first returns a digest of the bytes. The second throws,
  // naming the file, if it no longer holds the same ones there.
  size_t ReadAt(uint64_t position, void* out, size_t bytes) const;
  void ReadAgain(uint64_t position, void* out, size_t bytes, size_t digest) const;

  template <typename T>
  T ReadNumber() {
    T value{};
    Read(&value, sizeof(value));
    return value;
  }

 private:
  std::optional<size_t> TryReadAt(uint64_t position, void* out, size_t bytes) const;

  FileSource source_;
  FileHandle file_;
  uint64_t size_;
  uint64_t position_ = 0;
};

}  // namespace scull::core
