#include "tools/tuning/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "api/exec/feed_sample.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::tools {

using namespace core;

namespace {

size_t BytesIn(const Batch& batch) {
  size_t bytes = 0;
  for (const TensorView& view : batch.views) bytes += view.type.bytes();
  return bytes;
}

std::string DigestOf(const Batch& batch) {
  std::string digest;
  for (const TensorView& view : batch.views) {
    const std::string_view bytes(static_cast<const char*>(view.data), view.type.bytes());
    digest += fmt::format("{} {} ", view.type.ToString(), std::hash<std::string_view>()(bytes));
  }
  return digest;
}

// In any real picture, a pixel is much like the one beside it or the one above. Other kinds of input may truly look
// like noise.
bool IsPictureOfNoise(const TensorView& feed) {
  constexpr int64_t kLeastSide = 32;
  constexpr double kLeastCorrelation = 0.1;
  const Shape& shape = feed.type.shape;
  if (feed.type.dtype != core::DataType::kFloat32 || shape.rank() != 4 || shape[1] != 3 ||
      std::min(shape[2], shape[3]) < kLeastSide)
    return false;
  const std::span pixels(static_cast<const float*>(feed.data), shape.numel());
  const double mean = std::accumulate(pixels.begin(), pixels.end(), 0.0) / static_cast<double>(pixels.size());
  const auto covariance = [&](size_t apart) {
    double sum = 0;
    for (size_t i = apart; i < pixels.size(); ++i) sum += (pixels[i] - mean) * (pixels[i - apart] - mean);
    return std::abs(sum);
  };
  return std::max(covariance(1), covariance(shape[3])) < kLeastCorrelation * covariance(0);
}

}  // namespace

std::vector<size_t> Spread(const std::vector<size_t>& indices, size_t count) {
  count = std::min(count, indices.size());
  std::vector<size_t> spread(count);
  for (size_t i = 0; i < count; ++i) spread[i] = indices[(2 * i + 1) * indices.size() / (2 * count)];
  return spread;
}

Samples::Samples(const Program& program, const std::string& source) {
  Feeds feeds(program, source, {});
  std::vector<size_t> steps(feeds.batch_count());
  std::iota(steps.begin(), steps.end(), 0);
  std::set<std::string> seen;
  size_t bytes = 0;
  for (const size_t step : Spread(steps, kMostKeptBatches)) {
    const Batch& read = feeds.BatchFor(static_cast<int64_t>(step));
    if (!seen.insert(DigestOf(read)).second) continue;
    Require(
        std::ranges::none_of(read.views, IsPictureOfNoise),
        "{}: is random noise, on which a model errs in other ways than on pictures; tune it on real inputs, such as "
        "those that scull exec --keep_feeds=DIR saves",
        Printable(feeds.FileFor(static_cast<int64_t>(step)).empty() ? source
                                                                    : feeds.FileFor(static_cast<int64_t>(step))));
    Batch& batch = batches.emplace_back(Batch{.names = read.names});
    for (const TensorView& view : read.views) batch.views.push_back(batch.tensors.emplace_back(view).view());
    if ((bytes += BytesIn(batch)) > kMostKeptBytes && batches.size() >= kLeastTuningFeeds) break;
  }
  Require(
      batches.size() >= kLeastTuningFeeds,
      "{}: has {}, and tuning needs {} or more, so as to hold some out; give a folder with an .npz file for each batch",
      Printable(source), Count(batches.size(), "different feed"), kLeastTuningFeeds);
  std::ranges::stable_sort(batches, {}, BytesIn);
  for (size_t index = 0; index < batches.size(); ++index) (index % 3 == 1 ? held_out : tuning).push_back(index);
}

}  // namespace scull::tools
