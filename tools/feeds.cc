#include "tools/feeds.h"

#include <zlib.h>

#include <algorithm>
#include <filesystem>

#include "api/exec/kept_feeds.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/plain_arrays.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/profiler/event.h"
#include "platform/text.h"
#include "tools/command.h"
#include "tools/output_paths.h"

namespace scull::tools {
namespace {

using namespace core;
namespace fs = std::filesystem;

void RequireNoImageAt(const std::string& path) {
  if (IsFile(path)) RequireNoImage(ReadFile(path, kHeadBytes), Printable(path) + ":");
}

std::vector<std::string> ArchivesIn(const std::string& folder) {
  std::vector<std::string> archives;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (ExtensionOf(path) == ".npz" && !path.filename().string().starts_with('.')) archives.push_back(path.string());
  }
  if (archives.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      RequireNoImageAt(entry.path());
      if (!IsFile(entry.path() / kKeptModelFile)) continue;
      Fail("{}: has a folder of feeds for each model; name one, such as {}", Printable(folder),
           Quote(entry.path().string()));
    }
    Fail("{}: holds no .npz file; save each batch there with numpy.savez", Printable(folder));
  }
  std::ranges::sort(archives);
  return archives;
}

// numpy's default types, where a program's are the narrower float or the wider integer.
bool IsHarmlessConversion(core::DataType from, core::DataType to) {
  return (from == core::DataType::kFloat64 && to == core::DataType::kFloat32) ||
         (from == core::DataType::kInt32 && to == core::DataType::kInt64);
}

core::Tensor Converted(const core::Tensor& source, core::DataType to) {
  core::Tensor result;
  result.Reset({.dtype = to, .shape = source.shape(), .lod = source.type().lod});
  const int64_t count = source.shape().numel();
  if (to == core::DataType::kFloat32) {
    std::copy_n(source.data<double>(), count, result.data<float>());
  } else {
    std::copy_n(source.data<int32_t>(), count, result.data<int64_t>());
  }
  return result;
}

}  // namespace

Feeds::Feeds(const Program& program, const std::string& source, const Shapes& shapes) : program_(program) {
  std::error_code ignored;
  if (source.empty()) {
    const InputTypeMap inputs = InputTypes(program, shapes);
    SetBatch(RandomInputs(program, inputs), "");
    if (!inputs.empty())
      Notice("there is no --feed, so the inputs are seeded random values: " + DescribeInputs(inputs));
  } else if (IsFolder(source)) {
    archives_ = ArchivesIn(source);
  } else if (fs::exists(source, ignored) || source.find('=') == std::string::npos) {
    RequireNoImageAt(source);
    archives_ = {source};
  } else {
    std::vector<NamedTensor> tensors;
    for (const std::string& entry : Split(source, ',')) {
      const size_t equals = entry.find('=');
      if (equals == std::string::npos)
        throw UsageError("--feed: " + Quote(entry) + " has no name; write NAME=FILE.npy");
      arrays_.push_back(entry.substr(equals + 1));
      RequireNoImageAt(arrays_.back());
      tensors.push_back({entry.substr(0, equals), ReadNpy(arrays_.back())});
    }
    SetBatch(std::move(tensors), source);
  }
}

const Batch& Feeds::BatchFor(int64_t step) {
  constexpr size_t kMostKeptBytes = size_t{64} << 20;
  constexpr size_t kOverheadBytes = 1024;
  if (archives_.empty() || loaded_ == IndexFor(step)) return batch_;
  if (const auto kept = kept_.find(IndexFor(step)); kept != kept_.end()) return kept->second;
  const profiler::Event event(profiler::Intern("read_feed"));
  SetBatch(ReadNpz(FileFor(step)), FileFor(step));
  size_t bytes = kOverheadBytes;
  for (const TensorView& view : batch_.views) bytes += view.type.bytes();
  const bool keeps = kept_bytes_ + bytes <= kMostKeptBytes;
  loaded_ = keeps ? SIZE_MAX : IndexFor(step);
  if (!keeps) return batch_;
  kept_bytes_ += bytes;
  return kept_[IndexFor(step)] = std::move(batch_);
}

std::string Feeds::Bookmark(int64_t step) const {
  if (batch_count() == 1) return "";
  try {
    const std::string bytes = ReadFile(FileFor(step));
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    return fmt::format("{}{:08x}", LooseBookmark(step), checksum);
  } catch (const Error&) {
    return LooseBookmark(step);  // A file that has gone must not stop a save.
  }
}

std::string Feeds::LooseBookmark(int64_t step) const {
  return batch_count() == 1 ? "" : fs::path(FileFor(step)).filename().string() + "/";
}

void Feeds::ResumeAt(const std::string& bookmark) {
  const std::string wanted = bookmark.substr(0, bookmark.find('/'));
  for (int64_t step = 0; step < std::ssize(archives_); ++step) {
    const std::string name = fs::path(FileFor(step)).filename();
    if (bookmark.ends_with('/') ? name < wanted : name != wanted || Bookmark(step) != bookmark) continue;
    if (step == 0) return;
    first_ = IndexFor(step);
    return Notice("the batches go on from " + Printable(FileFor(0)) + ", where the checkpoint left off");
  }
}

void Feeds::SetBatch(std::vector<NamedTensor> tensors, const std::string& source) {
  try {
    tensors = WithLods(std::move(tensors), program_);
  } catch (const Error& error) {
    Fail("{}: {}", Printable(source), error.what());
  }
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  batch_ = {};
  for (auto& [name, tensor] : tensors) {
    const VarDesc* var = program_.FindVar(name);
    if (var != nullptr && var->dtype && IsHarmlessConversion(tensor.dtype(), *var->dtype)) {
      if (std::ranges::find(converted_, name) == converted_.end()) {
        Notice(fmt::format("the feed {} is {}, and is converted to {}", Quote(name), NameOf(tensor.dtype()),
                           NameOf(*var->dtype)));
        converted_.push_back(name);
      }
      tensor = Converted(tensor, *var->dtype);
    }
    batch_.names.push_back(name);
    batch_.views.push_back(tensor.view());
    batch_.tensors.push_back(std::move(tensor));
  }
}

}  // namespace scull::tools
