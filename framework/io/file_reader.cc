#include "framework/io/file_reader.h"

#include <filesystem>

#include "platform/error.h"

namespace scull::core {
namespace {

[[noreturn]] void FailToRead() { Fail("the file cannot be read: {}; check the disk", LastSystemError()); }

}  // namespace

FileReader::FileReader(const std::string& path)
    : path_(path), file_(OpenForReading(path)), size_(std::filesystem::file_size(path)) {}

void FileReader::RequireLeft(uint64_t bytes) const {
  Require(bytes <= bytes_left(), "the file is truncated: {} more bytes are needed and {} are left; copy it again",
          bytes, bytes_left());
}

void FileReader::Seek(uint64_t position) {
  if (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) != 0) FailToRead();
  position_ = position;
}

void FileReader::Skip(uint64_t bytes) {
  RequireLeft(bytes);
  Seek(position_ + bytes);
}

void FileReader::Read(void* out, size_t bytes) {
  RequireLeft(bytes);
  if (std::fread(out, 1, bytes, file_.get()) != bytes) FailToRead();
  position_ += bytes;
}

std::string FileReader::ReadString(uint64_t bytes) {
  RequireLeft(bytes);
  std::string text(bytes, '\0');
  Read(text.data(), bytes);
  return text;
}

}  // namespace scull::core
