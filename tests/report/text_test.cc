// Text that fits, short names for fused rows, and the choice of rows.
#include <random>

#include "platform/text.h"
#include "report/diff.h"
#include "report/formats/text_width.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

size_t WidestLine(const std::string& text) {
  size_t widest = 0;
  for (const std::string& line : Split(text, '\n')) widest = std::max(widest, WidthOf(line));
  return widest;
}

std::string Repeated(const std::string& text, int count) { return Join(std::vector(count, text), ""); }

TEST(TextWidth, CountsATerminalsColumns) {
  EXPECT_EQ(WidthOf("ab"), 2);
  EXPECT_EQ(WidthOf("识别"), 4);
  EXPECT_EQ(WidthOf("e\u0301"), 1);
  EXPECT_EQ(CutEnd("识别文字模型", 8), "识别...");
  EXPECT_EQ(CutMiddle("batch_norm_12.tmp_2", 16), "batch_no...tmp_2");
  EXPECT_EQ(CutName("mul([32,64] [64,256]) -> y", 20), "mul([32,64]...) -> y");
  EXPECT_EQ(WrapTo("one two three", 9, "", "  "), "one two\n  three\n");
}

TEST(TextWidth, AnyTextIsCutAndWrappedToFitBetweenWholeCharacters) {
  const std::vector<std::string> pieces = {"a", "bc", " ", "识", "e\u0301", "(", ")", "{", "}", "/", "😀"};
  std::mt19937 engine(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (size_t count = engine() % 40; count > 0; --count) text += pieces[engine() % pieces.size()];
    const size_t width = engine() % 30 + 4;
    for (const auto cut : {CutEnd, CutMiddle, CutName}) {
      const std::string shown = cut(text, width);
      ASSERT_LE(WidthOf(shown), width) << text;
      ASSERT_EQ(Printable(shown), shown);
      ASSERT_EQ(shown == text, WidthOf(text) <= width) << text;
    }
    std::string wrapped = WrapTo(text, width, "", "  ");
    ASSERT_LE(WidestLine(wrapped), width) << text;
    for (std::string* each : {&text, &wrapped}) std::erase_if(*each, [](char c) { return c == ' ' || c == '\n'; });
    ASSERT_EQ(wrapped, text);
  }
}

TEST(TableText, KeepsItsColumnsInLineAfterWideCharacters) {
  const Table table{"", "", {{"name", "Name"}, {"calls", "Calls", Unit::kCount}}, {{"识别文字", 1}, {"read", 20}}};
  EXPECT_EQ(AsText(table), "  Name      Calls\n  识别文字      1\n  read         20\n");
}

TEST(TableText, CutsTheWidestTextBeforeItDropsAColumn) {
  const Table table{
      "",
      "",
      {{"calls", "Calls", Unit::kCount}, {"more", "Extra", Unit::kCount, 1}, {"kind", "Kind"}, {"name", "Name"}},
      {{1, 2, "temporary", std::string(100, 'x')}}};
  EXPECT_THAT(AsText(table, {.columns = 60}),
              AllOf(HasSubstr("Extra"), HasSubstr("temporary  xxxxxxxxxxxxxxxxxx...x")));
  EXPECT_THAT(AsText(table, {.columns = 36}), AllOf(Not(HasSubstr("Extra")), HasSubstr("temporary  xxx")));
}

// A row of 21 ops, of which the second does the work, beside smaller ones and a range with a long name.
class LongNames : public testing::Test {
 protected:
  LongNames() {
    made_.recording.set_state("All");
    made_.plan.set_program(Repeated("/模型的目录", 30) + "/inference.pdmodel");
    made_.Node("pool2d");
    made_.plan.mutable_nodes(made_.Node(fused_, {0}))->set_type("conv2d");
    made_.Node("conv2d+batch_norm+relu", {1});
    made_.plan.mutable_values(1)->set_name(Repeated("变量", 90));
    proto::Plan::Buffer& buffer = *made_.plan.add_buffers();
    buffer.set_bytes(8);
    buffer.set_first_node(1);
    buffer.set_last_node(1);
    made_.Event(Repeated("识别", 60), proto::EventName::RANGE, [&] {
      made_.Steps(12, [&] {
        made_.Op(0, kMs);
        made_.Op(1, 90 * kMs);
        made_.Op(2, 2 * kMs);
      });
    });
  }

  std::string Text(const std::string& view, size_t columns, const RowChoice& rows = {}) {
    const Analysis& analysis = made_.Analyse();
    TextLayout layout = LayoutFor(analysis);
    layout.columns = columns;
    layout.is_wide = columns == 0;
    return ReportAsText(analysis, view, layout, rows);
  }

  const std::string fused_ = "scale+conv2d" + Repeated("+elementwise_add", 18) + "+swish";
  MadeUpTimeline made_;
};

TEST_F(LongNames, EveryViewFitsAnyTerminal) {
  for (const std::string& view : ViewNames()) {
    EXPECT_LE(WidestLine(ReportAsText(made_.Analyse(), view)), 160) << view;
    for (const size_t columns : {120, 80, 47, 20}) EXPECT_LE(WidestLine(Text(view, columns)), columns) << view;
  }
  const Analysis& analysis = made_.Analyse();
  EXPECT_THAT(AsText(DiffView(Compare(analysis, analysis)), LayoutFor(analysis)),
              AllOf(HasSubstr("conv2d+20 ops"), testing::ResultOf(WidestLine, testing::Le(160))));
}

TEST_F(LongNames, AFusedRowIsItsMainOpAndACountUnlessAllIsAskedFor) {
  for (const char* view : {"events", "ops", "instructions", "memory", "path"}) {
    EXPECT_THAT(Text(view, 160), AllOf(HasSubstr("conv2d+20 ops"), Not(HasSubstr("+swish")), HasSubstr("--wide")))
        << view;
    EXPECT_THAT(Text(view, 0), AllOf(HasSubstr(fused_), Not(HasSubstr("--wide")))) << view;
    EXPECT_THAT(ReportAsCsv(made_.Analyse(), view), HasSubstr(fused_)) << view;
  }
  EXPECT_THAT(Text("ops", 160), HasSubstr("conv2d+batch_norm+relu"));
  EXPECT_THAT(Collect([&](TextSink sink) { WriteReportAsJson(made_.Analyse(), sink); }),
              AllOf(HasSubstr(fused_), Not(HasSubstr("+20 ops"))));
}

TEST(FusedNames, LeaveAUsersOwnNamesAndKeepAnInstancesNumber) {
  FusedNames fused;
  fused.Add("a+mul+c+relu6", "mul");
  EXPECT_EQ(fused.Shorten("a+b+c+d/a+mul+c+relu6/a+mul+c+relu612"), "a+b+c+d/mul+3 ops/mul+3 ops #12");
  EXPECT_EQ(fused.Shorten("a+mul+c+relu6", "c"), "c+3 ops");
}

TEST_F(LongNames, TheEventsTableKeepsPaddlesColumnsInLine) {
  size_t calls_at = 0;
  int rows = 0;
  for (const std::string& line : Split(Text("events", 160), '\n')) {
    if (line.starts_with("Event ")) {
      EXPECT_THAT(line, ContainsRegex("Calls +Total +CPU Time .Ratio. +GPU Time .Ratio. +Min. +Max. +Ave. +Ratio.$"));
      calls_at = line.find("Calls");
    } else if (const size_t at = line.find("  12 "); at != std::string::npos) {
      EXPECT_EQ(WidthOf(line.substr(0, at + 2)), calls_at) << line;
      ++rows;
    }
  }
  EXPECT_EQ(rows, 6);
}

TEST_F(LongNames, TopKeepsTheLongestRowsInTheirOrder) {
  for (const char* view : {"events", "ops", "instructions", "path"}) {
    EXPECT_THAT(Text(view, 160, {.top = 2}),
                AllOf(ContainsRegex("conv2d\\+20 ops.*conv2d\\+batch_norm"), Not(HasSubstr("pool2d"))))
        << view;
  }
  EXPECT_THAT(Text("instructions", 160, {.top = 1}), HasSubstr("... and 2 more. In all: 3 Instructions"));
}

TEST_F(LongNames, MatchFindsAFusedRowsMembersAndKeepsItsShareOfTheWhole) {
  EXPECT_THAT(Text("ops", 160, {.match = "SWISH"}),
              AllOf(ContainsRegex("96.8% .*conv2d\\+20 ops"), Not(HasSubstr("pool2d"))));
  EXPECT_THAT(Text("events", 160, {.match = "pool"}), AllOf(HasSubstr("/pool2d "), Not(HasSubstr("conv2d"))));
  for (const char* view : {"events", "ops", "layers"})
    EXPECT_THAT(Text(view, 160, {.match = "lstm"}), HasSubstr("No row has \"lstm\" in it.")) << view;
  EXPECT_THAT(ReportAsCsv(made_.Analyse(), "ops", {.match = "pool"}),
              AllOf(HasSubstr("pool2d"), Not(HasSubstr("conv2d"))));
}

}  // namespace
}  // namespace scull::core
