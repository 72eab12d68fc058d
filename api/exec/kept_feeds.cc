#include "api/exec/kept_feeds.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "framework/program/io/numpy_files.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/os/file_lock.h"
#include "platform/os/private_folder.h"
#include "platform/profiler/event.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

uint64_t Mixed(uint64_t hash, std::string_view bytes) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return (hash ^ std::hash<std::string_view>()(bytes)) * kGoldenRatio;
}

// Most programs are called inference.pdmodel or the like, so the folder's name says more.
std::string FolderNameOf(const ModelIdentity& model) {
  constexpr size_t kLongestName = 200;
  std::string name = fs::path(model.program).parent_path().filename();
  if (name.empty() || name.size() > kLongestName || name[0] == '.' || name[0] == '-') name = "model";
  return fmt::format("{}-{:08x}", name, Mixed(model.digest, model.program) >> 32);
}

SampledBatch Summarise(std::span<const std::string> names, std::span<const TensorView> feeds) {
  constexpr uint64_t kBytesAroundAnArray = 512;
  SampledBatch batch{std::ranges::max(feeds, {}, [](const TensorView& feed) { return feed.type.bytes(); }).type.shape};
  for (size_t i = 0; i < feeds.size(); ++i) {
    const TensorType& type = feeds[i].type;
    uint64_t hash =
        Mixed(Mixed(0, names[i] + type.ToString()), {static_cast<const char*>(feeds[i].data), type.bytes()});
    batch.bytes += type.bytes() + kBytesAroundAnArray;
    for (const Lod::Level& level : type.lod.levels()) {
      hash = Mixed(hash, {reinterpret_cast<const char*>(level.data()), level.size() * sizeof(int64_t)});
      batch.bytes += level.size() * sizeof(int64_t) + kBytesAroundAnArray;
    }
    batch.hash += hash;  // A sum, since the order of the feeds makes no other batch.
  }
  return batch;
}

std::vector<SampledBatch> BatchesIn(const std::string& folder) {
  std::vector<SampledBatch> batches;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code gone;
    const auto batch = SampledBatch::FromFileName(entry.path().filename(), entry.file_size(gone));
    if (batch && !gone) batches.push_back(*batch);
  }
  return batches;
}

void CommitPrivately(AtomicFile& file) {
  fs::permissions(file.staging_path(), fs::perms::owner_read | fs::perms::owner_write);
  file.Commit();
}

}  // namespace

FeedKeeper::FeedKeeper(const std::string& folder, ModelIdentity model)
    : model_(std::move(model)), folder_(fs::path(folder) / FolderNameOf(model_)) {}

void FeedKeeper::Offer(std::span<const std::string> names, std::span<const TensorView> feeds) {
  if (feeds.empty() || has_failed_) return;
  const profiler::Event event(profiler::Intern("keep_feeds"));
  const SampledBatch batch = Summarise(names, feeds);
  const std::lock_guard lock(mutex_);
  try {
    if (AddToSample(batch, last_seen_)) Keep(batch, names, feeds);
  } catch (const std::exception& error) {
    has_failed_ = true;
    std::fprintf(stderr, "scull: warning: no more feeds are kept in %s: %s\n", Printable(folder_).c_str(),
                 Printable(error.what()).c_str());
  }
}

void FeedKeeper::Keep(const SampledBatch& batch, std::span<const std::string> names,
                      std::span<const TensorView> feeds) {
  const fs::path folder = folder_;
  MakePrivateFolder(folder_);
  const FileLock lock(folder_);
  const auto note = [&](const char* name, const std::string& path) {
    if (IsFile(folder / name)) return;
    AtomicFile file(folder / name);
    file.Write(path);
    CommitPrivately(file);
  };
  if (!model_.parameters.empty()) note(kKeptParametersFile, model_.parameters);
  note(kKeptModelFile, model_.program);
  last_seen_ = BatchesIn(folder_);
  const std::optional<std::vector<SampledBatch>> dropped = AddToSample(batch, last_seen_);
  if (!dropped) return;
  std::vector<NamedTensor> tensors;
  tensors.reserve(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) tensors.push_back({names[i], Tensor(feeds[i])});
  AtomicFile file(folder / batch.FileName());
  WriteNpz(tensors, file);
  CommitPrivately(file);
  for (const SampledBatch& old : *dropped) fs::remove(folder / old.FileName());
}

void PrepareFeedsFolder(const std::string& folder) {
  std::error_code error;
  if (!IsFolder(folder)) {
    Require(!fs::exists(folder, error), "{}: is a file; name a folder for the feeds", Printable(folder));
    fs::create_directories(fs::path(folder).parent_path(), error);
    MakePrivateFolder(folder);
  }
  RequireWritable(fs::path(folder) / "feeds");
}

std::vector<KeptModel> ListKeptFeeds(const std::string& folder) {
  std::vector<KeptModel> models;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!IsFile(entry.path() / kKeptModelFile)) continue;
    models.push_back({entry.path(), ReadFile(entry.path() / kKeptModelFile), BatchesIn(entry.path())});
    if (const fs::path file = entry.path() / kKeptParametersFile; IsFile(file))
      models.back().parameters = ReadFile(file);
  }
  std::ranges::sort(models, {}, &KeptModel::folder);
  return models;
}

}  // namespace scull::core
