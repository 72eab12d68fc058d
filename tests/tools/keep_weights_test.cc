// No command loses trained weights, unless it is told to.
#include <cmath>

#include "platform/os/path_claim.h"
#include "tests/support/reports.h"
#include "tests/tools/cli.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kForever = " --steps=999999999999";

class KeepWeights : public Cli {
 protected:
  void SetUp() override { ASSERT_EQ(Run("run spirals --feed=spirals/points.npz --steps=50 --save=ck"), 0) << err_; }

  std::string Weights(const std::string& name = "ck") const {
    return ReadFile(folder_ / name + "/checkpoint.pdparams");
  }

  void WriteBatches(int count) const {
    for (int batch = 0; batch < count; ++batch) WriteBatch(fmt::format("batches/{}.npz", batch), 4, batch % 3);
  }

  void WritePoint(const std::string& name, double x) const {
    WriteArrays(name, {{"point", {{1, 2}, {x, 1}}}, {"label", Ints({1, 1}, {0}, DataType::kInt64)}});
  }

  // They depend on every weight.
  std::vector<double> NextLosses(const std::string& name) {
    EXPECT_EQ(Run("run --feed=spirals/points.npz --steps=3 --history=next.npz " + name), 0) << err_;
    return ReadArrays("next.npz").at("loss").values;
  }

  void WriteEdited(const std::string& name, const std::string& from, const std::string& to) const {
    std::string text = ReadFile(folder_ / "spirals/main.pbtxt");
    ASSERT_THAT(text, HasSubstr(from));
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
    folder_.Write(name, text);
  }
};

TEST_F(KeepWeights, ANanInTheFirstBatchLeavesTheCheckpoint) {
  const std::string before = Weights();
  WritePoint("nan.npz", NAN);
  EXPECT_EQ(Run("run ck --feed=nan.npz --steps=5 --save=ck --out=out.npz"), 1);
  EXPECT_THAT(err_, AllOf(HasSubstr("step 1 left a NaN in \"w1\""), HasSubstr("the feed was nan.npz"),
                          HasSubstr("nothing was saved to ck")));
  EXPECT_TRUE(Weights() == before);
  EXPECT_FALSE(fs::exists(folder_ / "out.npz"));
}

TEST_F(KeepWeights, ABadBatchKeepsTheStepsBeforeItAndTheirHistory) {
  WriteBatches(5);
  ASSERT_EQ(Run("run ck --feed=batches --steps=3 --save=three --history=three.npz"), 0) << err_;
  for (const std::string fault : {"label", "nan", "infinity"}) {
    if (fault == "label") WriteBatch("batches/3.npz", 4, 7);
    if (fault != "label") WritePoint("batches/3.npz", fault == "nan" ? NAN : INFINITY);
    EXPECT_EQ(Run(fmt::format("run ck --feed=batches --steps=5 --save={0} --history={0}.npz", fault)), 1);
    EXPECT_THAT(err_, AllOf(HasSubstr("the feed was batches/3.npz"), HasSubstr("is that after step 3")));
    EXPECT_EQ(ReadArrays(fault + ".npz").at("loss").values, ReadArrays("three.npz").at("loss").values) << fault;
    EXPECT_EQ(NextLosses(fault), NextLosses("three")) << fault;
  }

  WriteBatch("batches/3.npz", 4, 0);
  EXPECT_EQ(Run("run label --feed=batches"), 0);
  EXPECT_THAT(err_, HasSubstr("go on from batches/3.npz")) << "once it is mended";
  fs::remove(folder_ / "batches/3.npz");
  EXPECT_EQ(Run("run label --feed=batches"), 0);
  EXPECT_THAT(err_, HasSubstr("go on from batches/4.npz")) << "once it is removed";
}

TEST_F(KeepWeights, DivergenceNamesItsStepAndReplacesNothing) {
  const std::string before = Weights();
  WritePoint("huge.npz", -1e30);
  ASSERT_EQ(Run("run ck --feed=huge.npz --steps=9 --fetch=w1,w2,w3,b1,b2,b3 --history=all.npz"), 0) << err_;
  size_t sound_steps = 9;
  for (const auto& [name, stack] : ReadArrays("all.npz")) {
    const auto bad = std::ranges::find_if(stack.values, [](double value) { return !std::isfinite(value); });
    sound_steps = std::min<size_t>(sound_steps, (bad - stack.values.begin()) / (stack.values.size() / 9));
  }
  ASSERT_LT(sound_steps, 9);

  EXPECT_EQ(Run("run ck --feed=huge.npz --steps=9 --save=ck --history=losses.npz"), 1);
  EXPECT_THAT(err_, testing::ContainsRegex(fmt::format("step {} left an? [a-zN]+ in \"[wb][123]\"", sound_steps + 1)));
  EXPECT_TRUE(Weights() == before);
  EXPECT_EQ(ReadArrays("losses.npz").at("loss").values.size(), sound_steps + 1);
}

TEST_F(KeepWeights, WhatWasInfiniteAtTheStartMayStaySo) {
  folder_.Write("masked.pbtxt", R"(blocks { idx: 0 parent_idx: -1
    vars { name: "mask" persistable: true type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 } } } }
    ops { type: "scale" inputs { parameter: "X" arguments: "mask" } outputs { parameter: "Out" arguments: "mask" }
          attrs { name: "scale" type: FLOAT f: 2 } } })");
  for (const auto& [value, status] : {std::pair("-inf", 0), {"3e38", 1}}) {
    folder_.Write("fill.pbtxt", std::string(R"(blocks { idx: 0 parent_idx: -1
      vars { name: "mask" persistable: true type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 } } } }
      ops { type: "fill_constant" outputs { parameter: "Out" arguments: "mask" } attrs { name: "dtype" type: INT i: 5 }
            attrs { name: "shape" type: LONGS longs: 1 } attrs { name: "value" type: FLOAT f: )") +
                                    value + " } } }");
    EXPECT_EQ(Run("run masked.pbtxt --startup=fill.pbtxt --save=masked --overwrite"), status) << err_;
  }
  EXPECT_THAT(err_, HasSubstr("step 1 left an infinity in \"mask\""));
}

TEST_F(KeepWeights, WhatIsLearntFromRandomInputsIsNotSaved) {
  const std::string before = Weights();
  for (const std::string arguments : {"ck --save=ck", "ck --save=ck --overwrite", "spirals --save=new"}) {
    EXPECT_EQ(Run("run " + arguments + kForever), 2) << arguments;
    EXPECT_THAT(err_, AllOf(HasSubstr("random numbers"), HasSubstr("--feed")));
  }
  EXPECT_TRUE(Weights() == before);
  EXPECT_FALSE(fs::exists(folder_ / "new"));
  EXPECT_EQ(Run("run image --shape=x:1,3,4,4 --save=converted"), 0) << "it learns nothing: " << err_;
}

TEST_F(KeepWeights, OnlyARunThatCarriesACheckpointOnReplacesIt) {
  const std::string before = Weights();
  fs::copy(folder_ / "ck", folder_ / "copy");
  for (const std::string arguments :
       {"spirals --feed=spirals/points.npz", "image --feed=image/feed.npz", "copy --feed=spirals/points.npz",
        "ck --startup=spirals/startup.pbtxt --feed=spirals/points.npz"}) {
    EXPECT_EQ(Run("run --save=ck " + arguments + kForever), 1) << arguments;
    EXPECT_THAT(err_, AllOf(HasSubstr("does not start from"), HasSubstr("--overwrite")));
  }
  WriteEdited("shared_bias.pbtxt", "\"b2\"", "\"b1\"");
  EXPECT_EQ(Run(std::string("run shared_bias.pbtxt --params=ck --feed=spirals/points.npz --save=ck") + kForever), 1);
  EXPECT_THAT(err_, HasSubstr("lacks (\"b2\"), which saving would lose"));
  EXPECT_TRUE(Weights() == before);

  EXPECT_EQ(Run("run spirals --params=./ck/ --feed=spirals/points.npz --save=ck"), 0) << err_;
  EXPECT_FALSE(Weights() == before);
  EXPECT_EQ(Run("run spirals --feed=spirals/points.npz --steps=50 --save=ck --overwrite"), 0) << err_;
  EXPECT_TRUE(Weights() == before);
}

TEST_F(KeepWeights, SavingOnTheWayChangesNothingAndOutlastsADivergence) {
  WriteBatches(5);
  ASSERT_EQ(Run("run ck --feed=batches --steps=7 --save=once"), 0) << err_;
  ASSERT_EQ(Run("run ck --feed=batches --steps=7 --save=often --save_every=2 --profile=t"), 0) << err_;
  EXPECT_TRUE(Weights("often") == Weights("once"));
  EXPECT_EQ(RowNamed(ReportOf(folder_ / "t"), "save_checkpoint").calls, 3);

  WritePoint("batches/4.npz", -3e38);
  ASSERT_EQ(Run("run ck --feed=batches --steps=4 --save=four"), 0) << err_;
  EXPECT_EQ(Run("run ck --feed=batches --steps=7 --save=diverged --save_every=4"), 1);
  EXPECT_THAT(err_, HasSubstr("the checkpoint in diverged is that after step 4"));
  EXPECT_TRUE(Weights("diverged") == Weights("four"));
}

TEST_F(KeepWeights, OneProcessAtATimeHasACheckpointOrATimeline) {
  folder_.Write("t", "running");
  {
    const auto checkpoint = PathClaim::Try(folder_ / "ck/checkpoint.pdparams");
    const auto timeline = PathClaim::Try(folder_ / "t");
    EXPECT_EQ(Run(std::string("run ck --feed=spirals/points.npz --save=ck --overwrite") + kForever), 1);
    EXPECT_THAT(err_, HasSubstr("ck: another run is saving"));
    EXPECT_EQ(Run(std::string("run ck --profile=./t") + kForever), 1);
    EXPECT_THAT(err_, HasSubstr("another process is recording"));
    EXPECT_EQ(ReadFile(folder_ / "t"), "running");
    EXPECT_EQ(Run("run ck --profile=u"), 0) << err_;
  }
  EXPECT_EQ(Run("run ck --feed=spirals/points.npz --save=ck --profile=t"), 0) << err_;
}

TEST_F(KeepWeights, NoOutputReplacesAProgramOrParameters) {
  ASSERT_EQ(Run("run spirals --profile=t"), 0) << err_;
  for (const std::string source :
       {"image/inference.pdmodel", "image/inference.pdiparams", "ck/checkpoint.pdparams", "ck/checkpoint.program"}) {
    const std::string bytes = ReadFile(folder_ / source);
    const std::string path = folder_.Write("other/fc_0.w_0", bytes);
    for (const std::string command :
         {"run spirals --out=", "run spirals --history=", "run spirals --profile=", "bench spirals --profile=",
          "report t --out=", "export t --out=", "timeline --profile_path=t --timeline_path="}) {
      EXPECT_EQ(Run(command + "other/fc_0.w_0"), 2) << command << source;
      EXPECT_THAT(err_, AllOf(HasSubstr("other/fc_0.w_0: is a "), HasSubstr("would be lost")));
      ASSERT_TRUE(ReadFile(path) == bytes);
    }
  }
  for (const std::string command : {"run spirals --out=any", "run spirals --profile=any", "report t --out=any",
                                    "export t --out=any", "export t --to=paddle --out=any", "run spirals --out=any"}) {
    EXPECT_EQ(Run(command), 0) << "an output replaces any other: " << command << err_;
  }
}

TEST_F(KeepWeights, AFileIsWhatItsNameSays) {
  for (const std::string flag : {"--out=a.json", "--out=a.NPY", "--history=a.csv", "--profile=a.json"}) {
    EXPECT_EQ(Run("run spirals " + flag), 2) << flag;
    EXPECT_THAT(err_, HasSubstr(flag.starts_with("--profile") ? "name it \"a.timeline\"" : "name it \"a.npz\""));
  }
  EXPECT_THAT(folder_.List(), ElementsAre("ck", "image", "spirals"));
  ASSERT_EQ(Run("run spirals --out=run.1 --profile=t"), 0) << err_;
  EXPECT_EQ(Run("export t --to=paddle --out=a.json"), 2);
  ASSERT_EQ(Run("report t --out=a.json"), 0) << err_;
  EXPECT_THAT(ReadFile(folder_ / "a.json"), testing::StartsWith("{"));
}

TEST_F(KeepWeights, APrivateFileStaysPrivate) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  const std::vector<std::string> names = {"ck/checkpoint.pdparams", "ck/checkpoint.pdopt", "ck/checkpoint.program",
                                          "out.npz", "t"};
  for (const std::string ring : {"", " --ring_mib=1"}) {
    for (const std::string name : {"out.npz", "t"}) folder_.Write(name, "");
    for (const std::string& name : names) fs::permissions(folder_ / name, kPrivate);
    ASSERT_EQ(Run("run ck --feed=spirals/points.npz --save=ck --out=out.npz --profile=t" + ring, "umask 022;"), 0);
    for (const std::string& name : names) EXPECT_EQ(fs::status(folder_ / name).permissions(), kPrivate) << name;
  }
}

TEST_F(KeepWeights, TrainingIsRefusedWhereEachProcessWouldBeAlone) {
  const std::string train = "run spirals --feed=spirals/points.npz";
  for (const std::string launcher :
       {"SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=2",
        "SLURM_PROCID=1 SLURM_NTASKS=2", "PMI_RANK=0 PMI_SIZE=4", "PMIX_RANK=1",
        "PADDLE_TRAINER_ID=0 PADDLE_TRAINERS_NUM=2", "PADDLE_TRAINER_ID=0 PADDLE_TRAINER_ENDPOINTS=a,b",
        "TORCHELASTIC_RUN_ID=none RANK=0 WORLD_SIZE=2"}) {
    EXPECT_EQ(Run(train + " --save=new", launcher), 1) << launcher;
    EXPECT_THAT(err_, AllOf(HasSubstr("each would train alone"), HasSubstr("SCULL_MPI=0")));
    EXPECT_EQ(Run(train, launcher + " SCULL_MPI=0"), 0) << err_;
    EXPECT_EQ(Run("run image --feed=image/feed.npz --out=out.npz", launcher), 0) << err_;
    EXPECT_TRUE(fs::remove(folder_ / "out.npz")) << launcher;
  }
  EXPECT_FALSE(fs::exists(folder_ / "new"));
  for (const std::string alone : {"SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4",
                                  "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
                                  "PMI_RANK=0 PMI_SIZE=1", "PADDLE_TRAINER_ID=0 PADDLE_TRAINERS_NUM=1", "RANK=1"}) {
    EXPECT_EQ(Run(train, alone), 0) << alone << err_;
  }
}

}  // namespace
}  // namespace scull::core
