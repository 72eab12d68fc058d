#include "report/diff.h"

#include "platform/error.h"
#include "report/report.h"
#include "tools/command.h"
#include "tools/shared_flags.h"

DEFINE_string(fail_above, "", "Exits with 1 if the step, or one op, is significantly slower by more than this.");

namespace scull::tools {
namespace {

void Diff(const std::vector<std::string>& files) {
  RequireChoice("format", FLAGS_format, {"text", "json", "csv"});
  std::string limit = FLAGS_fail_above;
  if (limit.ends_with('%')) limit.pop_back();
  const double percent = FLAGS_fail_above.empty() ? 0 : ParseAmount("fail_above", limit);
  const core::Analysis before({&files[0], 1}, {.model = FLAGS_model});
  const core::Analysis after({&files[1], 1}, {.model = FLAGS_model});
  const core::Diff diff = core::Compare(before, after);
  core::TextLayout layout = core::LayoutFor(after, stdout);
  layout.fused.Add(core::LayoutFor(before).fused);
  layout.is_wide = FLAGS_wide;
  PrintView(core::DiffView(diff), FLAGS_format, layout);
  core::Require(FLAGS_fail_above.empty() || !diff.RegressesBy(percent / 100), "the step or an op is over {:g}% slower",
                percent);
}

}  // namespace

Command DiffCommand() {
  return {"diff",
          "BEFORE AFTER",
          "Says which ops changed between two profiles, beyond noise.",
          {{"format", "text|json|csv", "How to print it."}, {"model", "NAME"}, {"wide"}, {"fail_above", "PERCENT"}},
          Diff};
}

}  // namespace scull::tools
