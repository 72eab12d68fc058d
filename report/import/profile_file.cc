#include "report/import/profile_file.h"

#include <unistd.h>
#include <zlib.h>

#include <filesystem>

#include "platform/error.h"
#include "platform/limits.h"
#include "platform/os/file.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

struct Contents {
  std::string bytes;
  bool is_whole = true;
};

// zlib passes a file that is not gzipped through as it is.
Contents ReadUnzipped(const std::string& path) {
  constexpr unsigned kPartBytes = 1 << 16;
  constexpr uint64_t kCostOfConverting = 8;  // In memory, for each byte.
  const uint64_t most_bytes = MostUnzippedBytes(std::filesystem::file_size(path));
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  Require(file != nullptr, "{}: cannot be opened: {}; check the path", Printable(path), LastSystemError());
  std::string part(kPartBytes, '\0');
  // It is measured first, so that a bomb takes no memory.
  uint64_t bytes = 0;
  for (int got = 0; (got = gzread(file.get(), part.data(), kPartBytes)) > 0;) {
    bytes += got;
    if (bytes > most_bytes)
      Fail("{}: unzips to more than {}, or unzip it first", Printable(path), DescribeLimit(Limit::kUnzippedMib));
    if (bytes * kCostOfConverting > BytesOfLimit(Limit::kMemoryMib))
      Fail("{}: importing it would pass {}, or record fewer steps", Printable(path), DescribeLimit(Limit::kMemoryMib));
  }
  gzclearerr(file.get());
  gzrewind(file.get());
  Contents contents;
  contents.bytes.reserve(bytes);
  for (int got = 0; contents.bytes.size() <= bytes && (got = gzread(file.get(), part.data(), kPartBytes)) > 0;)
    contents.bytes.append(part, 0, got);
  int status = Z_OK;
  gzerror(file.get(), &status);
  // A file that is cut short still holds true events. One that fails its CRC may hold any.
  Require(status != Z_DATA_ERROR, "{}: its gzipped data is damaged; copy or compress it again", Printable(path));
  contents.is_whole = status == Z_OK;
  return contents;
}

std::string AsTimeline(const std::string& path) {
  Contents contents = ReadUnzipped(path);
  if (contents.bytes.starts_with(profiler::kTimelineMagic)) return std::move(contents.bytes);
  // JSON comes last, since Protobuf may begin with what looks like a line break and a bracket.
  std::optional<Trace> trace = ImportNodeTrees(contents.bytes);
  if (!trace) trace = ImportFluidProfile(contents.bytes);
  if (!trace) trace = ImportChromeTrace(std::move(contents.bytes));
  if (!trace) {
    Fail(
        "{}: is not a scull timeline, nor a whole Paddle profile or a Chrome trace; record one with scull run "
        "--profile=FILE or StopProfiler",
        Printable(path));
  }
  LeaveOutUntimed(*trace);
  DescribeOps(*trace);
  trace->complete &= contents.is_whole;
  return EncodeAsTimeline(*trace);
}

}  // namespace

ProfileFile::ProfileFile(const std::string& path) {
  if (profiler::kTimelineMagic.starts_with(ReadFile(path, profiler::kTimelineMagic.size()))) {
    timeline_ = std::make_unique<profiler::Timeline>(path);
    return;
  }
  const std::string bytes = AsTimeline(path);
  const std::string converted = CreateTemporaryFile();
  // The timeline keeps it open, so not even a killed report leaves it behind.
  const std::unique_ptr<const char, int (*)(const char*)> unlinked(converted.c_str(), unlink);
  try {
    AtomicFile file(converted);
    file.Write(bytes);
    file.Commit();
    timeline_ = std::make_unique<profiler::Timeline>(converted);
  } catch (const Error& error) {
    Fail("{}, converted to {}", Printable(path), error.what());
  }
}

}  // namespace scull::core
