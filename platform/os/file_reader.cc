#include "platform/os/file_reader.h"

#include <unistd.h>

#include <filesystem>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

[[noreturn]] void FailToRead() { Fail("the file cannot be read: {}; check the disk", LastSystemError()); }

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

// A file's size and time say nothing sure of its contents, since copying tools keep both. Each piece is digested while
// it is in the cache.
std::optional<size_t> FileReader::TryReadAt(uint64_t position, void* out, size_t bytes) const {
  constexpr size_t kPieceBytes = 256 << 10;
  size_t digest = 0;
  for (size_t start = 0; start < bytes; start += kPieceBytes) {
    char* const piece = static_cast<char*>(out) + start;
    const size_t size = std::min(kPieceBytes, bytes - start);
    for (size_t done = 0; done < size;) {
      const ssize_t got =
          pread(fileno(file_.get()), piece + done, size - done, static_cast<off_t>(position + start + done));
      if (got == 0 || (got < 0 && errno != EINTR)) return {};
      done += std::max<ssize_t>(got, 0);
    }
    digest = 31 * digest + std::hash<std::string_view>()({piece, size});
  }
  return digest;
}

size_t FileReader::ReadAt(uint64_t position, void* out, size_t bytes) const {
  const std::optional<size_t> digest = TryReadAt(position, out, bytes);
  Require(digest.has_value(), "the file cannot be read to its end; check the disk, and that nothing is writing it");
  return *digest;
}

void FileReader::ReadAgain(uint64_t position, void* out, size_t bytes, size_t digest) const {
  Require(TryReadAt(position, out, bytes) == digest,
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
