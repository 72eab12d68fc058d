#include "api/exec/feed_sample.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace scull::core {
namespace {

uint64_t BytesIn(const std::vector<SampledBatch>& sample) {
  uint64_t bytes = 0;
  for (const SampledBatch& batch : sample) bytes += batch.bytes;
  return bytes;
}

TEST(FeedSample, StaysWithinItsLimitsAndAccountsForEachBatch) {
  std::mt19937_64 random(1);
  for (const uint64_t largest : {uint64_t{1000}, kMostKeptBytes / 4, kMostKeptBytes * 2}) {
    std::vector<SampledBatch> sample;
    std::set<std::string> files;
    for (int step = 0; step < 1000; ++step) {
      const SampledBatch batch{{1, static_cast<int64_t>(random() % 500)}, random() % 700, random() % largest};
      if (const auto dropped = AddToSample(batch, sample)) {
        ASSERT_TRUE(files.insert(batch.FileName()).second);
        for (const SampledBatch& old : *dropped) ASSERT_EQ(files.erase(old.FileName()), 1);
      }
      ASSERT_EQ(files.size(), sample.size());
      ASSERT_LE(sample.size(), kMostKeptBatches);
      ASSERT_LE(BytesIn(sample), kMostKeptBytes);
    }
    EXPECT_FALSE(sample.empty());
  }
}

TEST(FeedSample, KeepsRareShapesAndSeldomChangesInALongRun) {
  std::mt19937_64 random(2);
  std::vector<SampledBatch> sample;
  const std::vector<Shape> rare = {{1, 48, 2000}, {1, 48, 330}, {64, 48, 320}};
  for (const Shape& shape : rare) AddToSample({shape, UINT64_MAX - sample.size(), 1}, sample);
  int changes = 0;
  for (int step = 0; step < 3000; ++step) changes += AddToSample({{1, 48, 320}, random(), 1}, sample) ? 1 : 0;
  for (const Shape& shape : rare) EXPECT_EQ(std::ranges::count(sample, shape, &SampledBatch::shape), 1);
  EXPECT_EQ(sample.size(), kMostKeptBatches);
  EXPECT_LT(changes, 250);  // About 29 ln(3000 / 29) + 29.
}

TEST(FeedSample, KnowsItsOwnFileNamesAndNoOthers) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 2000; ++round) {
    SampledBatch batch{.hash = random() >> (random() % 64)};
    for (uint64_t axes = random() % (kMaxRank + 1); axes > 0; --axes)
      batch.shape.push_back(static_cast<int64_t>(random() % 5000));
    std::string name = batch.FileName();
    EXPECT_EQ(SampledBatch::FromFileName(name, 0).value_or(SampledBatch{{-1}}).FileName(), name);
    name.insert(random() % (name.size() + 1), 1, "-x._ "[random() % 5]);
    if (const auto read = SampledBatch::FromFileName(name, 0)) {
      EXPECT_EQ(read->FileName(), name);
    }
  }
  for (const char* name : {"mine.npz", "1x2-abc.npz", "-.npz", "1x2-0000000000000abc.npy", "1x1x1x1x1x1x1x1x1x1x1x1-"})
    EXPECT_FALSE(SampledBatch::FromFileName(name, 0)) << name;
}

}  // namespace
}  // namespace scull::core
