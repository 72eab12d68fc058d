#include "api/exec/feed_sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <tuple>

#include "platform/text.h"

namespace scull::core {
namespace {

// Within a factor of two on every axis, roughly.
bool AreOfLikeSize(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](uint64_t x, uint64_t y) { return std::bit_width(x) == std::bit_width(y); });
}

// The one that the sample misses least: of its commonest size, and within that of its commonest shape.
auto MostRedundant(std::vector<SampledBatch>& sample) {
  std::vector<std::tuple<int, int, uint64_t>> ranks;
  for (const SampledBatch& batch : sample) {
    auto& [like, same, hash] = ranks.emplace_back(0, 0, batch.hash);
    for (const SampledBatch& other : sample) {
      like += AreOfLikeSize(other.shape, batch.shape) ? 1 : 0;
      same += other.shape == batch.shape ? 1 : 0;
    }
  }
  return sample.begin() + (std::ranges::max_element(ranks) - ranks.begin());
}

bool IsWithinLimits(const std::vector<SampledBatch>& sample) {
  uint64_t bytes = 0;
  for (const SampledBatch& batch : sample) bytes += batch.bytes;
  return sample.size() <= kMostKeptBatches && bytes <= kMostKeptBytes;
}

}  // namespace

std::string SampledBatch::FileName() const { return fmt::format("{}-{:016x}.npz", fmt::join(shape, "x"), hash); }

std::optional<SampledBatch> SampledBatch::FromFileName(const std::string& name, uint64_t bytes) {
  const size_t dash = name.find('-');
  if (dash == std::string::npos) return std::nullopt;
  SampledBatch batch{.bytes = bytes};
  const std::vector<std::string> sizes = Split(std::string_view(name).substr(0, dash), 'x');
  if (sizes.size() > kMaxRank) return std::nullopt;
  for (const std::string& text : sizes) {
    int64_t size = 0;
    std::from_chars(text.data(), text.data() + text.size(), size);
    batch.shape.push_back(size);
  }
  std::from_chars(name.data() + dash + 1, name.data() + name.size(), batch.hash, 16);
  return batch.FileName() == name ? std::optional(batch) : std::nullopt;
}

std::optional<std::vector<SampledBatch>> AddToSample(const SampledBatch& batch, std::vector<SampledBatch>& sample) {
  const auto is_it = [&](const SampledBatch& other) { return other.hash == batch.hash; };
  if (batch.bytes > kMostKeptBytes || std::ranges::any_of(sample, is_it)) return std::nullopt;
  std::vector<SampledBatch> with_it = sample;
  with_it.push_back(batch);
  std::vector<SampledBatch> dropped;
  while (!IsWithinLimits(with_it)) {
    const auto redundant = MostRedundant(with_it);
    if (is_it(*redundant)) return std::nullopt;
    dropped.push_back(*redundant);
    with_it.erase(redundant);
  }
  sample = std::move(with_it);
  return dropped;
}

}  // namespace scull::core
