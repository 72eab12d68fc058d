#include "platform/os/file_reader.h"

#include <unistd.h>

#include <filesystem>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

[[noreturn]] void FailToRead() { Fail("the file cannot be read: {}; check the disk", LastSystemError()); }

// A file's size and time say nothing sure of its contents: copying tools keep both.
size_t DigestOf(const void* data, size_t bytes) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
}

FileHandle OpenSource(const FileSource& source) {
  if (!source.contents) return OpenForReading(source.path);
  FileHandle file(fmemopen(const_cast<char*>(source.contents->data()), source.contents->size(), "r"));
  if (!file) throw std::bad_alloc();
  return file;
}

}  // namespace

std::string FileSource::Head(size_t limit) const {
  return contents ? std::string(contents->substr(0, limit)) : ReadFile(path, limit);
}

FileReader::FileReader(const FileSource& source)
    : source_(source),
      file_(OpenSource(source)),
      size_(source.contents ? source.contents->size() : std::filesystem::file_size(source.path)) {}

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

size_t FileReader::ReadWithDigest(void* out, size_t bytes) {
  Read(out, bytes);
  return DigestOf(out, bytes);
}

void FileReader::ReadAgain(uint64_t position, void* out, size_t bytes, size_t digest) const {
  size_t done = 0;
  for (ssize_t got = 1; done < bytes && got > 0; done += std::max<ssize_t>(got, 0)) {
    got = pread(fileno(file_.get()), static_cast<char*>(out) + done, bytes - done, static_cast<off_t>(position + done));
  }
  Require(done == bytes && DigestOf(out, bytes) == digest,
          "{}: has been overwritten since it was loaded, and its weights are needed again; load the model anew",
          Printable(path()));
}

std::string FileReader::ReadString(uint64_t bytes) {
  RequireLeft(bytes);
  std::string text(bytes, '\0');
  Read(text.data(), bytes);
  return text;
}

}  // namespace scull::core
