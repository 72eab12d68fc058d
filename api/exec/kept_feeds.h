// The folder of `scull exec --keep_feeds`. It has a folder for each model, with a sample of its batches as .npz files.
// They are users' data, so only their owner may read them.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "api/exec/feed_sample.h"
#include "framework/core/tensor.h"

namespace scull::core {

// In each model's folder. It holds the path of the program, or nothing if that had none.
inline constexpr const char* kKeptModelFile = "model.txt";
// The same for its parameters, if they had a path.
inline constexpr const char* kKeptParametersFile = "parameters.txt";

struct ModelIdentity {
  std::string program;  // An absolute path, or empty.
  uint64_t digest = 0;  // Tells apart models that have no path.
  std::string parameters;
};

// Keeps one model's batches. Any number of threads and processes may keep them in one folder.
class FeedKeeper {
 public:
  FeedKeeper(const std::string& folder, ModelIdentity model);

  // After a failure to write, it warns and keeps no more.
  void Offer(std::span<const std::string> names, std::span<const TensorView> feeds);

 private:
  void Keep(const SampledBatch& batch, std::span<const std::string> names, std::span<const TensorView> feeds);

  const ModelIdentity model_;
  const std::string folder_;
  std::mutex mutex_;
  std::vector<SampledBatch> last_seen_;  // What was in the folder. Most batches are turned away without another look.
  std::atomic<bool> has_failed_ = false;
};

// Makes the folder if it is new, and throws unless files can be put in it.
void PrepareFeedsFolder(const std::string& folder);

struct KeptModel {
  std::string folder;
  std::string program;
  std::vector<SampledBatch> batches;
  std::string parameters;
};

std::vector<KeptModel> ListKeptFeeds(const std::string& folder);

}  // namespace scull::core
