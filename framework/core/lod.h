// How a tensor's rows are grouped into sequences, and those into longer ones. Copies share their offsets.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace scull::core {

class Lod {
 public:
  // Offsets into the next level, or from the last level into the rows.
  using Level = std::vector<int64_t>;

  Lod() = default;
  // Throws unless each level rises from 0 and ends at the number of sequences in the next.
  explicit Lod(std::vector<Level> levels);

  bool empty() const { return !levels_; }
  // The outermost first.
  const std::vector<Level>& levels() const;
  // The next two need a level.
  const Level& innermost() const { return levels_->back(); }
  int64_t rows() const { return innermost().back(); }

  bool operator==(const Lod& other) const {
    return levels_ == other.levels_ || (levels_ && other.levels_ && *levels_ == *other.levels_);
  }

 private:
  std::shared_ptr<const std::vector<Level>> levels_;
};

}  // namespace scull::core
