// Where `scull run` gets its inputs. Float64 and int32 arrays become a declared float32 or int64, with a notice.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/random_inputs.h"

namespace scull::tools {

// The tensors of one step, sorted by name.
struct Batch {
  std::vector<std::string> names;
  std::vector<core::Tensor> tensors;
  std::vector<core::TensorView> views;
  mutable std::optional<bool> is_finite;  // Once somebody has looked.
};

class Feeds {
 public:
  // `source` is the --feed flag. If it is empty, inputs are seeded random values of the declared or given shapes.
  Feeds(const core::Program& program, const std::string& source, const Shapes& shapes);

  size_t batch_count() const { return std::max<size_t>(archives_.size(), 1); }
  // Good until the next call. The first batches that are read stay in memory, up to 64 MiB.
  const Batch& BatchFor(int64_t step);
  // For messages; "" if it is not one file.
  std::string FileFor(int64_t step) const { return archives_.empty() ? "" : archives_[IndexFor(step)]; }
  std::vector<std::string> Files() const { return archives_.empty() ? arrays_ : archives_; }

  // Text that identifies the step's batch among those of a folder, by its name and content; "" if there is one batch.
  std::string Bookmark(int64_t step) const;
  // By its name alone, for a batch that has failed and so will be mended or removed.
  std::string LooseBookmark(int64_t step) const;
  // Starts from that batch instead of the first, if it is here, or for a loose one from the next that is.
  void ResumeAt(const std::string& bookmark);

 private:
  size_t IndexFor(int64_t step) const { return (first_ + step) % archives_.size(); }
  void SetBatch(std::vector<core::NamedTensor> tensors, const std::string& source);

  const core::Program& program_;
  std::vector<std::string> archives_;
  std::vector<std::string> arrays_;
  size_t first_ = 0;
  size_t loaded_ = SIZE_MAX;
  Batch batch_;
  std::map<size_t, Batch> kept_;  // By index among the archives.
  size_t kept_bytes_ = 0;
  std::vector<std::string> converted_;
};

}  // namespace scull::tools
