#include "framework/core/lod.h"

#include <algorithm>

#include "platform/error.h"

namespace scull::core {

Lod::Lod(std::vector<Level> levels) {
  for (size_t index = 0; index < levels.size(); ++index) {
    const Level& level = levels[index];
    Require(!level.empty() && level.front() == 0 && std::ranges::is_sorted(level),
            "level {} of the LoD must be offsets that start at 0 and never fall, such as [0, 2, 5] for lengths 2 and 3",
            index);
    if (index == 0) continue;
    Require(levels[index - 1].back() == std::ssize(level) - 1,
            "level {} of the LoD ends at {} but level {} has {} sequences; they must be equal", index - 1,
            levels[index - 1].back(), index, level.size() - 1);
  }
  if (!levels.empty()) levels_ = std::make_shared<const std::vector<Level>>(std::move(levels));
}

const std::vector<Lod::Level>& Lod::levels() const {
  static const std::vector<Level> kNone;
  return levels_ ? *levels_ : kNone;
}

}  // namespace scull::core
