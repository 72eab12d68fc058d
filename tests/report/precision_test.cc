// The roofline of each precision, and the finding that recommends scull tune.
#include "report/analysis/findings.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace precision_test {

using testing::HasSubstr;
using testing::Not;

// One product of 1 ms a step, at half of float32's peak. The machine's peak in int8 is four times that.
class PrecisionReport : public testing::Test {
 protected:
  PrecisionReport() {
    made_.recording.set_int8_flops_per_ns(400);
    node_.set_type("matmul_v2");
    node_.set_method("GEMM");
    node_.set_flops(50 * kMs);
    node_.set_bytes(100);
  }

  const Analysis& Analyse() {
    made_.Steps(10, [&] { made_.Op(0, kMs); });
    return made_.Analyse();
  }

  MadeUpTimeline made_;
  proto::Plan::Node& node_ = *made_.plan.mutable_nodes(made_.Node("matmul_v2"));
};

TEST_F(PrecisionReport, SetsEachShareOfTheFlopsAgainstItsOwnPeak) {
  node_.set_int8_share(0.8F);
  const Analysis& analysis = Analyse();
  EXPECT_NEAR(analysis.ops[0].roof_ns / analysis.ops[0].costed_ns, 0.8 * 50 / 400 + 0.2 * 50 / 100, 1e-6);
  EXPECT_THAT(ImplementationOf(analysis.ops[0].main()), HasSubstr("part-int8 GEMM"));
  EXPECT_THAT(ReportAsText(analysis, "summary", {}), HasSubstr("80.0% of the FLOPs were done in int8"));
}

TEST_F(PrecisionReport, RecommendsTuningWithItsGain) {
  node_.set_spared_by_int8(0.6F);
  node_.set_flops(70 * kMs);
  made_.plan.set_threads(1);
  const Findings findings = Diagnose(Analyse());
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].kind, "float32_layers");
  EXPECT_NEAR(findings[0].at_stake_ns, 6 * kMs, kUs);
  EXPECT_THAT(findings[0].remedy, HasSubstr("scull tune"));
}

TEST_F(PrecisionReport, SaysSoIfFloat32RanInsteadAndRecommendsNothing) {
  node_.set_spared_by_int8(0.6F);
  made_.plan.set_precision("bfloat16");
  const std::string summary = ReportAsText(Analyse(), "summary", {});
  EXPECT_THAT(summary, HasSubstr("bfloat16 was asked for, but no layer is faster in it on this CPU, so float32 ran"));
  EXPECT_THAT(summary, Not(HasSubstr("float32_layers")));
}

}  // namespace precision_test
}  // namespace scull::core
