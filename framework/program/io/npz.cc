
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <set>

#include "framework/program/io/file_kind.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/plain_arrays.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kLargestCall = size_t{1} << 30;  // minizip counts in 32 bits.

void RequireIntact(bool intact) { Require(intact, "the archive is damaged there; save or copy it again"); }

Tensor ReadEntry(unzFile archive, const unz_file_info64& info) {
  RequireIntact(unzOpenCurrentFile(archive) == UNZ_OK);
  Tensor tensor = ParseNpy(info.uncompressed_size, [&](void* out, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      const int count =
          unzReadCurrentFile(archive, static_cast<char*>(out) + done, std::min(bytes - done, kLargestCall));
      RequireIntact(count > 0);
      done += count;
    }
  });
  // Closing checks the CRC, but only of an entry that was read to its end, and a damaged shape may ask for less.
  std::array<char, 4096> rest{};
  while (unztell64(archive) < info.uncompressed_size)
    RequireIntact(unzReadCurrentFile(archive, rest.data(), rest.size()) > 0);
  RequireIntact(unzCloseCurrentFile(archive) == UNZ_OK);
  return tensor;
}

void ForEachEntry(unzFile archive, const std::string& path,
                  FunctionRef<void(const std::string& name, const unz_file_info64&)> visit) {
  std::string buffer(UINT16_MAX, '\0');
  for (int status = unzGoToFirstFile(archive); status != UNZ_END_OF_LIST_OF_FILE; status = unzGoToNextFile(archive)) {
    unz_file_info64 info{};
    if (status == UNZ_OK) {
      status = unzGetCurrentFileInfo64(archive, &info, buffer.data(), buffer.size(), nullptr, 0, nullptr, 0);
    }
    if (status != UNZ_OK) Fail("{}: its list of arrays is damaged; save or copy it again", Printable(path));
    std::string name = buffer.substr(0, info.size_filename);
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    visit(name, info);
  }
}

// No array is read past the size that the list gives for it.
void RequireNoBomb(unzFile archive, const std::string& path) {
  uint64_t left = MostUnzippedBytes(std::filesystem::file_size(path));
  ForEachEntry(archive, path, [&](const std::string& /*name*/, const unz_file_info64& info) {
    if (info.uncompressed_size > left)
      Fail("{}: unzips to more than {}, or save it with numpy.savez", Printable(path),
           DescribeLimit(Limit::kUnzippedMib));
    left -= info.uncompressed_size;
  });
}

bool WriteBytes(zipFile archive, const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kLargestCall) {
    const char* from = static_cast<const char*>(data) + done;
    if (zipWriteInFileInZip(archive, from, std::min(bytes - done, kLargestCall)) != ZIP_OK) return false;
  }
  return true;
}

bool WriteEntry(zipFile archive, const NamedView& entry) {
  constexpr uLong kNameIsUtf8 = 1 << 11;
  const std::string name = entry.name + std::string(kSuffix);
  const std::string header = NpyHeader(entry.view.type);
  const size_t bytes = entry.view.type.bytes();
  zip_fileinfo info{};
  info.tmz_date.tm_year = 1980;  // A fixed date, so that equal results are equal files.
  info.tmz_date.tm_mday = 1;
  const uLong flags = Printable(name) == name ? kNameIsUtf8 : 0;
  return zipOpenNewFileInZip4_64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                                 /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0, flags,
                                 /*zip64=*/bytes >= kLargestCall ? 1 : 0) == ZIP_OK &&
         WriteBytes(archive, header.data(), header.size()) && WriteBytes(archive, entry.view.data, bytes) &&
         zipCloseFileInZip(archive) == ZIP_OK;
}

}  // namespace

std::vector<NamedTensor> ReadNpz(const std::string& path) {
  const std::string head = ReadFile(path, kHeadBytes);
  if (!head.starts_with("PK")) {
    Fail("{}: is {}, not a .npz file; save it with numpy.savez, or pass a single array as NAME=FILE.npy",
         Printable(path), DescribeContent(head));
  }
  if (head.starts_with("PK\x05\x06")) return {};
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  Require(archive != nullptr, "{}: starts as a .npz file but is truncated or damaged; save or copy it again",
          Printable(path));
  RequireNoBomb(archive.get(), path);
  std::vector<NamedTensor> tensors;
  std::set<std::string> names;
  ForEachEntry(archive.get(), path, [&](const std::string& name, const unz_file_info64& info) {
    try {
      Require(names.insert(name).second, "the archive has it twice; save it again");
      tensors.push_back({name, ReadEntry(archive.get(), info)});
    } catch (const Error& error) {
      Fail("{}, array {}: {}", Printable(path), Quote(name), error.what());
    }
  });
  return tensors;
}

void WriteNpz(std::span<const NamedTensor> tensors, AtomicFile& file) {
  std::vector<NamedView> arrays;
  for (const auto& [name, tensor] : tensors) std::ranges::move(ToPlainArrays(name, tensor), std::back_inserter(arrays));
  zipFile archive = zipOpen64(file.staging_path().c_str(), APPEND_STATUS_CREATE);
  if (archive == nullptr) file.FailToWrite();
  const bool written = std::ranges::all_of(arrays, [&](const NamedView& entry) { return WriteEntry(archive, entry); });
  if (zipClose(archive, nullptr) != ZIP_OK || !written) file.FailToWrite();
}

}  // namespace scull::core
