// input_wait, idle_threads and idle_gpu, on processes that have several models and threads.
#include <fmt/core.h>

#include "platform/profiler/timeline_format.h"
#include "platform/profiler/well_known.h"
#include "report/analysis/findings.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace idleness_test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// One with no kind, if there is none.
Finding FindingOf(const Analysis& analysis, const std::string& kind) {
  const Findings findings = Diagnose(analysis);
  const auto found = std::ranges::find(findings, kind, &Finding::kind);
  return found != findings.end() ? *found : Finding();
}

// Models of one op each, with two threads for it, which any number of callers run.
class Process {
 public:
  explicit Process(const std::vector<std::string>& models) {
    definitions_.mutable_recording()->set_scull_version("0");
    definitions_.mutable_recording()->set_cpu_count(2);
    Define(profiler::kStepName, proto::EventName::STEP);
    Define("conv2d", proto::EventName::OP);
    Define(profiler::kLoopName, proto::EventName::DETAIL);
    for (const std::string& model : models) {
      proto::Plan& plan = *definitions_.add_plans();
      plan.set_model(Define(model, proto::EventName::MODEL));
      plan.set_first_node_id(definitions_.plans_size());
      plan.set_device("cpu");
      plan.set_threads(2);
      plan.add_nodes()->set_name("conv2d");
    }
  }

  void Wait(uint32_t thread, uint64_t ns) { threads_[thread].now_ns += ns; }

  void Step(uint32_t thread, int model, uint64_t ns, bool is_shared = true) {
    Thread& on = threads_[thread];
    on.Begin(kStep, definitions_.plans(model).model());
    on.Begin(kOp, model + 1);
    if (is_shared) on.Begin(kLoop, 0);
    on.now_ns += ns;
    if (is_shared) on.End(100);
    on.End(0);
    on.End(static_cast<uint32_t>(profiler::StepKind::kSteady));
  }

  const Analysis& Analyse() {
    std::string bytes =
        profiler::FileHeader() + profiler::ChunkOf(proto::CHUNK_DEFINITIONS, definitions_.SerializeAsString());
    proto::Totals totals;
    totals.set_stopped(true);
    for (auto& [id, thread] : threads_) {
      thread.events.set_thread(id);
      bytes += profiler::ChunkOf(proto::CHUNK_EVENTS, thread.events.SerializeAsString());
      totals.set_time_ns(std::max(totals.time_ns(), thread.now_ns));
    }
    bytes += profiler::ChunkOf(proto::CHUNK_TOTALS, totals.SerializeAsString());
    analysis_ = std::make_unique<Analysis>(std::vector{folder_.Write("timeline", bytes)});
    return *analysis_;
  }

 private:
  enum NameId : uint32_t { kStep = 2, kOp, kLoop };

  struct Thread {
    void Put(uint64_t value) {
      for (; value >= 0x80; value >>= 7) events.mutable_records()->push_back(static_cast<char>(value | 0x80));
      events.mutable_records()->push_back(static_cast<char>(value));
    }
    void Record(uint64_t tag, uint64_t id) {
      Put((now_ns - std::exchange(recorded_ns, now_ns)) << profiler::kTagBits | tag);
      Put(id);
    }
    void Begin(uint32_t name, int64_t detail) {
      Record(profiler::kBeginWithDetailTag, name);
      const int64_t change = detail - std::exchange(last_detail, detail);
      Put(change < 0 ? -2 * change - 1 : 2 * change);
    }
    void End(uint32_t outcome) { Record(profiler::kEndWithOutcomeTag, outcome); }

    proto::Events events;
    uint64_t now_ns = 0;
    uint64_t recorded_ns = 0;
    int64_t last_detail = 0;
  };

  uint32_t Define(const std::string& text, proto::EventName::Kind kind) {
    const uint32_t id = kStep + definitions_.names_size();
    proto::EventName& name = *definitions_.add_names();
    name.set_id(id);
    name.set_text(text);
    name.set_kind(kind);
    return id;
  }

  TemporaryFolder folder_;
  proto::Definitions definitions_;
  std::map<uint32_t, Thread> threads_;
  std::unique_ptr<Analysis> analysis_;
};

// Eleven steps of 1 ms, each with a range of 3 ms after it.
Finding WaitIn(const std::string& range) {
  MadeUpTimeline made;
  const int op = made.Node("conv2d");
  made.Range(range, 50 * kMs);
  for (int step = 0; step < 11; ++step) {
    made.Steps(1, [&] { made.Op(op, kMs); });
    made.Range(range, 3 * kMs);
  }
  return FindingOf(made.Analyse(), "input_wait");
}

TEST(InputWait, HasARemedyForWhatARangeIsNamed) {
  for (const char* name : {"postprocess", "DBPostProcess", "post_processing"})
    EXPECT_THAT(WaitIn(name).remedy, AllOf(HasSubstr("that post-processing"), Not(HasSubstr("prepare")))) << name;
  EXPECT_THAT(WaitIn("pre-process").remedy, HasSubstr("prepare the next input"));
  EXPECT_THAT(WaitIn("save_checkpoint").remedy, HasSubstr("--save_every"));
  for (const char* name : {"decode", "POST /ocr", "preprocess and postprocess"})
    EXPECT_THAT(WaitIn(name).remedy, HasSubstr("prepared or post-processed")) << name;
}

TEST(InputWait, CountsOnlyWhatARangeTookBetweenSteps) {
  const Finding finding = WaitIn("decode");
  EXPECT_EQ(finding.at_stake_ns, 30 * kMs);
  EXPECT_THAT(finding.evidence, HasSubstr("\"decode\" accounts for 30.0 ms of the 30.0 ms."));
}

TEST(InputWait, TakesNoHintFromARangeAroundTheSteps) {
  MadeUpTimeline made;
  const int op = made.Node("conv2d");
  made.Event("prepare_page", proto::EventName::RANGE, [&] {
    for (int step = 0; step < 11; ++step) {
      made.Wait(3 * kMs);
      made.Steps(1, [&] { made.Op(op, kMs); });
    }
    made.Wait(9 * kMs);
  });
  const Finding finding = FindingOf(made.Analyse(), "input_wait");
  EXPECT_THAT(finding.evidence, HasSubstr("\"prepare_page\" accounts for 30.0 ms of the 30.0 ms, around its steps"));
  EXPECT_THAT(finding.remedy, AllOf(HasSubstr("prepared or post-processed"), HasSubstr("RecordEvent")));
}

TEST(InputWait, SaysBetweenWhichModelsItIs) {
  Process process({"detector", "classifier"});
  for (int page = 0; page < 5; ++page) {
    process.Wait(1, 2 * kMs);
    process.Step(1, 0, 10 * kMs);
    process.Wait(1, 6 * kMs);
    process.Step(1, 1, kMs);
    process.Wait(1, kMs);
    process.Step(1, 1, kMs);
  }
  const Finding finding = FindingOf(process.Analyse(), "input_wait");
  EXPECT_EQ(finding.at_stake_ns, 43 * kMs);
  EXPECT_EQ(finding.subject, "between detector and classifier");
  EXPECT_THAT(finding.evidence, HasSubstr("30.0 ms between detector and classifier, 8.00 ms between classifier and "
                                          "detector, 5.00 ms between steps of classifier."));
  EXPECT_THAT(finding.remedy, HasSubstr("prepared or post-processed"));
}

TEST(InputWait, GoesAwayWhenAnotherCallerFillsTheGaps) {
  for (const auto& [offset_ms, at_stake_ms] : {std::pair(0, 36), std::pair(2, 18), std::pair(4, 0)}) {
    Process process({"model"});
    process.Wait(2, offset_ms * kMs);
    for (int step = 0; step < 20; ++step) {
      process.Step(1 + step % 2, 0, 4 * kMs);
      process.Wait(1 + step % 2, 4 * kMs);
    }
    EXPECT_EQ(FindingOf(process.Analyse(), "input_wait").at_stake_ns, at_stake_ms * kMs);
  }
}

TEST(InputWait, TellsOnePauseFromAHabit) {
  Process process({"model"});
  for (int step = 0; step < 10; ++step) {
    process.Step(1, 0, kMs);
    if (step == 3) process.Wait(1, 50 * kMs);
  }
  const Finding finding = FindingOf(process.Analyse(), "input_wait");
  EXPECT_THAT(finding.evidence, HasSubstr("A single pause took 50.0 ms, at 4.00 ms into"));
  EXPECT_THAT(finding.remedy, Not(HasSubstr("two threads")));
}

TEST(IdleThreads, AreJudgedForEachModel) {
  Process process({"parallel", "serial", "tiny"});
  for (int page = 0; page < 10; ++page) {
    process.Step(1, 0, 10 * kMs);
    process.Step(1, 1, 8 * kMs, /*is_shared=*/false);
    for (int line = 0; line < 20; ++line) process.Step(1, 2, 100 * kUs, /*is_shared=*/false);
  }
  const Finding finding = FindingOf(process.Analyse(), "idle_threads");
  EXPECT_EQ(finding.subject, "2 threads in serial");
  EXPECT_EQ(finding.at_stake_ns, 40 * kMs);
}

TEST(IdleThreads, AreNoLossWhileCallersRunSideBySide) {
  Process process({"serial"});
  for (int step = 0; step < 10; ++step) process.Step(1, 0, 8 * kMs, /*is_shared=*/false);
  process.Wait(1, 100 * kMs);
  EXPECT_EQ(FindingOf(process.Analyse(), "idle_threads").at_stake_ns, 40 * kMs);
  for (int step = 0; step < 10; ++step) process.Step(2, 0, 8 * kMs, /*is_shared=*/false);
  EXPECT_EQ(FindingOf(process.Analyse(), "idle_threads").kind, "");
}

// Steps that launch a kernel of 100 us, work on the host, and launch another.
Finding IdleGpuWith(int steps, uint64_t within_ns, uint64_t between_ns) {
  MadeUpTimeline made;
  made.plan.set_device("gpu:0");
  const int op = made.Node("conv2d");
  const auto launch = [&] {
    made.Op(op, [&] {
      made.Launch("kernel", 100 * kUs);
      made.Wait(100 * kUs);
    });
  };
  for (int step = 0; step < steps; ++step) {
    made.Steps(1, [&] {
      launch();
      made.Range("sort boxes", within_ns);
      launch();
    });
    made.Wait(between_ns);
  }
  return FindingOf(made.Analyse(), "idle_gpu");
}

TEST(IdleGpu, HasAtStakeOnlyWhatItsRemedyWins) {
  const Finding launches = IdleGpuWith(10, kMs, 2 * kMs);
  EXPECT_EQ(launches.at_stake_ns, 10 * kMs);
  EXPECT_THAT(launches.remedy, HasSubstr("larger batch"));
  EXPECT_EQ(IdleGpuWith(10, 0, kMs).kind, "") << "that is input_wait";

  const Finding host_work = IdleGpuWith(10, 20 * kMs, 0);
  EXPECT_EQ(host_work.at_stake_ns, 180 * kMs);
  EXPECT_THAT(host_work.evidence, HasSubstr("sort boxes"));
  EXPECT_THAT(host_work.remedy, Not(HasSubstr("larger batch")));
  EXPECT_EQ(IdleGpuWith(1, 20 * kMs, 0).kind, "") << "it may have been a one-off";
}

}  // namespace idleness_test
}  // namespace scull::core
