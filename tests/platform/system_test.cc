#include <filesystem>

#include "platform/caching_allocator.h"
#include "platform/file.h"
#include "platform/machine.h"
#include "platform/text.h"
#include "tests/support/files.h"

namespace scull::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Text, EscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xff\xc2\x9b"), "a\\x1b[2J\\x0a\\xff\\xc2\\x9b");
  EXPECT_EQ(Printable("模型 é"), "模型 é");
  EXPECT_EQ(Utf8Length("\xed\xa0\x80"), 0) << "a surrogate";
  EXPECT_EQ(Utf8Length("\xe0\x80\x80"), 0) << "overlong";
}

TEST(AtomicFile, AppearsWholeOrNotAtAll) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("file", "old");
  AtomicFile(path).Write("abandoned");
  EXPECT_EQ(ReadFile(path), "old");

  std::filesystem::create_symlink(path, folder / "link");
  AtomicFile file(folder / "link");
  file.Write("new");
  file.Commit();
  EXPECT_EQ(ReadFile(path), "new");
  EXPECT_THAT(folder.List(), ElementsAre("file", "link"));
  EXPECT_THAT(ErrorFrom([&] { RequireWritable(path + "/below"); }), HasSubstr("below: cannot be written"));
}

TEST(AtomicFile, ReportsAFullDisk) {
  AtomicFile file("/dev/full");
  file.Write("text");
  EXPECT_THAT(ErrorFrom([&] { file.Commit(); }), HasSubstr("No space left"));
}

TEST(Machine, TakesTheTightestQuotaOnTheWayUp) {
  const TemporaryFolder folder;
  folder.Write("v2/cpu.max", "max 100000\n");
  folder.Write("v2/a/cpu.max", "250000 100000\n");
  folder.Write("v2/a/b/cpu.max", "800000 100000\n");
  folder.Write("v1/cpu.cfs_quota_us", "50000\n");
  folder.Write("v1/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CpuQuota(folder / "v2", "/a/b"), 2);
  EXPECT_EQ(CpuQuota(folder / "v2", "/"), std::nullopt);
  EXPECT_EQ(CpuQuota(folder / "v1", "/elsewhere"), 1);
}

TEST(CachingAllocator, ReusesBlocksAndKeepsToItsLimit) {
  CachingAllocator cache(HostAllocator(), 1 << 16);
  const void* first = Memory(1000, cache).data();
  EXPECT_EQ(Memory(1010, cache).data(), first);
  for (size_t bytes = 0; bytes < (1 << 18); bytes += 997) {
    std::fill_n(Memory(bytes, cache).data<char>(), bytes, 'x');
    ASSERT_LE(cache.cached_bytes(), 1 << 16);
  }
  EXPECT_THAT(ErrorFrom([&] { Memory(size_t{1} << 50, cache); }), HasSubstr("out of memory"));
}

}  // namespace
}  // namespace scull::core
