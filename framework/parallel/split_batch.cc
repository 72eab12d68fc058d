#include "framework/parallel/shards.h"

#include <algorithm>

#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

int64_t SamplesIn(const TensorType& type) {
  if (!type.lod.empty()) return std::ssize(type.lod.levels()[0]) - 1;
  return type.shape.rank() > 0 ? type.shape[0] : 1;
}

bool HasOpenBatchSize(const Request& request, size_t feed) {
  const VarDesc* var = request.program->FindVar(request.feeds[feed]);
  return var != nullptr && var->shape.rank() > 0 && var->shape[0] < 0;
}

// The feeds that say how large the batch is: those with an open size, if the program declares any so.
std::vector<size_t> BatchFeeds(const Request& request) {
  std::vector<size_t> all;
  std::vector<size_t> open;
  for (size_t feed = 0; feed < request.feeds.size(); ++feed) {
    all.push_back(feed);
    if (HasOpenBatchSize(request, feed)) open.push_back(feed);
  }
  return open.empty() ? all : open;
}

TensorView Slice(const TensorView& feed, int64_t begin, int64_t end) {
  std::vector<Lod::Level> levels;
  for (const Lod::Level& level : feed.type.lod.levels()) {
    Lod::Level& part = levels.emplace_back(level.begin() + begin, level.begin() + end + 1);
    begin = part.front();
    end = part.back();
    for (int64_t& offset : part) offset -= begin;
  }
  TensorView shard{{.dtype = feed.type.dtype, .shape = feed.type.shape, .lod = Lod(std::move(levels))}};
  shard.type.shape[0] = end - begin;
  const size_t row_bytes = feed.type.shape.Product(1, feed.type.shape.rank()) * SizeOf(feed.type.dtype);
  shard.data = static_cast<const char*>(feed.data) + begin * row_bytes;
  return shard;
}

int64_t StartOfShard(int64_t samples, int64_t index, int64_t count) {
  const int64_t size = CeilDiv(samples, count);
  if (size * (count - 1) < samples) return std::min(index * size, samples);
  return index * (samples / count) + std::min(index, samples % count);
}

}  // namespace

BatchShard WholeBatch(const Request& request, std::span<const TensorView> feeds) {
  for (size_t feed = 0; feed < feeds.size(); ++feed)
    RequireValidFeed(*request.program, request.feeds[feed], feeds[feed].type);
  const std::vector<size_t> batch_feeds = BatchFeeds(request);
  if (batch_feeds.empty()) return {};
  const auto samples_in = [&](size_t feed) { return SamplesIn(feeds[feed].type); };
  const size_t smallest = std::ranges::min(
      batch_feeds, {}, [&](size_t feed) { return std::pair(samples_in(feed) == 1, samples_in(feed)); });
  const int64_t samples = samples_in(smallest);
  for (const size_t feed : batch_feeds) {
    if (samples_in(feed) == 1 || samples_in(feed) == samples || (samples > 0 && samples_in(feed) % samples == 0))
      continue;
    Fail("{}: the feed {} has {} and {} has {}, so the batch cannot be split; give them as many, or run on one place",
         Printable(request.program->path), Quote(request.feeds[smallest]), Count(samples, "sample"),
         Quote(request.feeds[feed]), samples_in(feed));
  }
  BatchShard batch{{feeds.begin(), feeds.end()}, samples};
  for (size_t feed = 0; feed < feeds.size(); ++feed) {
    const bool is_of_batch = samples_in(feed) == samples || std::ranges::count(batch_feeds, feed) > 0;
    if (is_of_batch && samples_in(feed) != 1) batch.split_feeds.push_back(feed);
  }
  return batch;
}

BatchShard ShardOf(const BatchShard& batch, int index, int count) {
  if (batch.samples == 0 || count == 1) return batch;
  int64_t begin = StartOfShard(batch.samples, index, count);
  int64_t end = StartOfShard(batch.samples, index + 1, count);
  BatchShard shard{batch.feeds, end - begin, begin == end, batch.split_feeds};
  if (shard.is_padding) {
    begin = 0;
    end = 1;
  }
  for (const size_t feed : batch.split_feeds) {
    const int64_t each = SamplesIn(batch.feeds[feed].type) / batch.samples;
    shard.feeds[feed] = Slice(batch.feeds[feed], begin * each, end * each);
  }
  return shard;
}

}  // namespace scull::core
