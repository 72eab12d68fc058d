#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "platform/text.h"
#include "tests/tools/cli.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, TopAndMatchChooseRowsOfTheOpsUnlessAnotherViewIsNamed) {
  ASSERT_EQ(Run("run spirals --steps=3 --profile=t"), 0) << err_;
  ASSERT_EQ(Run("report t --match=SGD"), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr("<Apply name>"), HasSubstr("sgd"), Not(HasSubstr("mul"))));
  ASSERT_EQ(Run("report t --view=layers --top=2 --format=csv"), 0) << err_;
  EXPECT_EQ(Split(out_, '\n').size(), 3);
  for (const char* flags : {"--top=0", "--top=-1", "--top=x", "--match=a --format=html"}) {
    EXPECT_EQ(Run(fmt::format("report t {}", flags)), 2);
    EXPECT_THAT(err_, HasSubstr("--top"));
  }
}

TEST_F(Cli, ExportsStacksAndRefusesFlagsOfOtherFormats) {
  ASSERT_EQ(Run("run spirals --steps=3 --profile=t"), 0) << err_;
  ASSERT_EQ(Run("export t --to=folded --model=spirals"), 0) << err_;
  EXPECT_THAT(out_, testing::ContainsRegex("\nspirals;[^\n]*;sgd [0-9]+\n"));
  ASSERT_EQ(Run("export t --to=pprof --out=t.pb.gz"), 0) << err_;
  EXPECT_THAT(ReadFile(folder_ / "t.pb.gz"), testing::StartsWith("\x1f\x8b"));
  for (const char* flags : {"--to=pprof", "--to=pprof --out=t.json", "--to=folded --step_range=0:1", "--model=spirals"})
    EXPECT_EQ(Run(fmt::format("export t {}", flags)), 2) << flags;
}

TEST_F(Cli, AReportFitsTheTerminalThatItIsPrintedOn) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "There are no terminals.";
  const winsize size{.ws_row = 24, .ws_col = 72};
  ASSERT_EQ(ioctl(terminal, TIOCSWINSZ, &size), 0);
  ASSERT_EQ(Run("run spirals --steps=3 --profile=t"), 0) << err_;
  const std::string command =
      fmt::format("'{}' report '{}' --top=3 >{}", SCULL_BINARY, folder_ / "t", ptsname(terminal));
  ASSERT_EQ(std::system(command.c_str()), 0);
  std::string text;
  for (char letter = 0; read(terminal, &letter, 1) == 1;) text += letter;
  close(terminal);
  std::erase(text, '\r');
  EXPECT_THAT(text, HasSubstr("<Apply name>"));
  for (const std::string& line : Split(text, '\n')) EXPECT_LE(line.size(), 72) << line;
}

}  // namespace
}  // namespace scull::core
