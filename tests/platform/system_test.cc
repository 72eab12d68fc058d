#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "platform/memory/caching_allocator.h"
#include "platform/os/control_group.h"
#include "platform/os/file.h"
#include "platform/os/machine.h"
#include "platform/os/path_claim.h"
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

TEST(AtomicFile, KeepsTheAccessOfWhatItReplacesEvenWhileItIsWritten) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("file", "old");
  const auto access_of = [](const std::string& name) {
    struct stat status {};
    stat(name.c_str(), &status);
    return std::tuple(status.st_mode, status.st_uid, status.st_gid);
  };
  if (geteuid() == 0) {
    ASSERT_EQ(chown(path.c_str(), 12, 34), 0);
  }
  for (const mode_t mode : {0600, 0640, 0666}) {
    chmod(path.c_str(), mode);
    const auto before = access_of(path);
    AtomicFile file(path);
    EXPECT_EQ(access_of(file.staging_path()), before);
    file.Commit();
    EXPECT_EQ(access_of(path), before);
  }
}

TEST(PathClaim, IsOfOneNameAndLeavesNoFile) {
  const TemporaryFolder folder;
  std::filesystem::create_directory_symlink(folder / "", folder / "link");
  std::unique_ptr<PathClaim> claim = PathClaim::Try(folder / "a");
  ASSERT_TRUE(claim);
  AtomicFile(folder / "a").Commit();
  EXPECT_FALSE(PathClaim::Try(folder / "link/a"));
  EXPECT_TRUE(PathClaim::Try(folder / "b"));
  claim.reset();
  EXPECT_TRUE(PathClaim::Try(folder / "a"));
  EXPECT_THAT(folder.List(), ElementsAre("a", "link"));
}

TEST(PathClaim, IsNotEndedByAChild) {
  const TemporaryFolder folder;
  std::unique_ptr<PathClaim> claim = PathClaim::Try(folder / "a");
  const pid_t child = fork();
  if (child == 0) {
    claim.reset();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_FALSE(PathClaim::Try(folder / "a"));
}

TEST(Machine, FindsTheQuotaHoweverItIsMounted) {
  for (const auto& [mount, line] : {std::pair("cpu,cpuacct", "3:cpu,cpuacct:/job"),
                                    {"cpuacct,cpu", "3:cpuacct,cpu:/job"},
                                    {"cpu", "3:cpuacct,cpu:/job"},
                                    {"cpu", "3:cpu:/job"},
                                    {".", "0::/job"}}) {
    const TemporaryFolder folder;
    folder.Write(fmt::format("root/{}/job/cpu.cfs_quota_us", mount), "800000\n");
    folder.Write(fmt::format("root/{}/job/cpu.cfs_period_us", mount), "100000\n");
    const std::string groups = folder.Write("cgroup", fmt::format("5:cpuset:/other\n4:memory:/\n{}\n", line));
    EXPECT_EQ(ControlGroups("cpu", folder / "root", groups).CpuQuota(), 8) << line;
    EXPECT_EQ(ControlGroups("cpu", folder / "root", folder.Write("other", "5:cpuset:/job\n")).CpuQuota(), std::nullopt);
  }
}

TEST(Machine, TakesTheTightestQuotaOnTheWayUp) {
  const TemporaryFolder folder;
  folder.Write("v2/cpu.max", "max 100000\n");
  folder.Write("v2/a/cpu.max", "250000 100000\n");
  folder.Write("v2/a/b/cpu.max", "800000 100000\n");
  folder.Write("v1/cpu.cfs_quota_us", "50000\n");
  folder.Write("v1/cpu.cfs_period_us", "100000\n");
  const auto quota = [&](const std::string& root, const std::string& group) {
    return ControlGroups("cpu", folder / root, folder.Write("cgroup", "0::" + group + "\n")).CpuQuota();
  };
  EXPECT_EQ(quota("v2", "/a/b"), 2);
  EXPECT_EQ(quota("v2", "/"), std::nullopt);
  EXPECT_EQ(quota("v1", "/elsewhere"), 1);
}

TEST(Machine, FindsTheGroupThatWasThrottledMost) {
  const TemporaryFolder folder;
  folder.Write("root/pod/cpu.stat", "usage_usec 9000\nnr_periods 70\nnr_throttled 12\nthrottled_usec 4500\n");
  folder.Write("root/pod/app/cpu.stat", "usage_usec 9000\nnr_periods 70\nnr_throttled 1\nthrottled_usec 10\n");
  folder.Write("root/cpu/job/cpu.stat", "nr_periods 70\nnr_throttled 3\nthrottled_time 777\n");
  const auto throttling = [&](const std::string& line) {
    const auto found = ControlGroups("cpu", folder / "root", folder.Write("cgroup", line)).CpuThrottling();
    return std::pair<int, int>(found.periods, found.ns);
  };
  EXPECT_EQ(throttling("0::/pod/app\n"), std::pair(12, 4'500'000));
  EXPECT_EQ(throttling("3:cpu:/job\n"), std::pair(3, 777));
  EXPECT_EQ(throttling("0::/\n"), std::pair(0, 0));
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
