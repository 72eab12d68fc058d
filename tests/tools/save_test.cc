#include "tests/tools/cli.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

class Save : public Cli {
 protected:
  void Copy(const std::string& saved, const std::string& name) const {
    fs::copy(SourcePath("tests/data/parameters/" + saved), folder_ / name);
  }

  std::vector<double> Losses(const std::string& arguments) {
    EXPECT_EQ(Run("run --history=losses.npz " + arguments), 0) << err_;
    return ReadArrays("losses.npz").begin()->second.values;
  }

  // Hidden files too.
  std::map<std::string, std::string> Contents(const std::string& name) const {
    std::map<std::string, std::string> contents;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_ / name)) {
      if (entry.is_regular_file()) contents[entry.path()] = ReadFile(entry.path());
    }
    return contents;
  }
};

TEST_F(Save, TrainingGoesOnFromPaddlesCheckpoints) {
  for (const std::string release : {"1.8", "2.6", "3.3"}) {
    Copy(release + "/static", release);
    const Array expected = ReadArrays(release + "/expect.npz").at("loss");
    const std::vector<double> losses = Losses(fmt::format("{0}/main --feed={0}/feed.npz --steps=6", release));
    EXPECT_TRUE(Agrees({expected.shape, losses}, expected, 1e-5)) << release;
  }
}

TEST_F(Save, TheOptimizerStartsAfreshOnlyWithAStartupProgram) {
  Copy("2.6/static", "model");
  fs::remove(folder_ / "model/main.pdopt");
  EXPECT_EQ(Run("run model/main --feed=model/feed.npz"), 1);
  EXPECT_THAT(err_, AllOf(HasSubstr("which is the optimizer's state"), HasSubstr("--startup")));
  EXPECT_NEAR(Losses("model --feed=model/feed.npz")[0], ReadArrays("model/expect.npz").at("loss").values[0], 1e-6);
  EXPECT_THAT(err_, HasSubstr("lacks the optimizer's \"learning_rate_0\""));
}

TEST_F(Save, TenStepsAndTenMoreAreTwenty) {
  Copy("2.6/dropout", "model");
  for (int batch = 0; batch < 3; ++batch) {
    WriteArrays(fmt::format("batches/{}.npz", batch),
                {{"x", Random({2, 3}, batch)}, {"y", Ints({2, 1}, {0, 1}, DataType::kInt64)}});
  }
  ASSERT_EQ(Run("run model --feed=batches/0.npz --save=start"), 0)
      << err_;  // Its initial values and its dropout have no seed.
  const std::vector<double> twenty = Losses("start --feed=batches --steps=20 --save=twenty");
  std::vector<double> halves = Losses("model --params=start --feed=batches --steps=10 --save=halves");
  for (const double loss : Losses("halves --feed=batches --steps=10 --save=halves")) halves.push_back(loss);
  EXPECT_THAT(err_, HasSubstr("the batches go on from batches/1.npz"));
  EXPECT_EQ(halves, twenty);
  EXPECT_TRUE(ReadFile(folder_ / "halves/checkpoint.pdparams") == ReadFile(folder_ / "twenty/checkpoint.pdparams"));

  fs::copy_file(folder_ / "batches/0.npz", folder_ / "batches/2.npz", fs::copy_options::overwrite_existing);
  Losses("halves --feed=batches");
  EXPECT_EQ(err_, "") << "other data start from their first batch";
}

TEST_F(Save, IntoTheModelsFolderKeepsEverythingAndIsWhereItGoesOnFrom) {
  folder_.Write("spirals/notes/today.txt", "mine");
  const std::map<std::string, std::string> before = Contents("spirals");
  const std::vector<double> straight = Losses("spirals --feed=spirals/points.npz --steps=3");
  for (const double loss : straight) {
    EXPECT_THAT(Losses("spirals --feed=spirals/points.npz --save=spirals"), testing::ElementsAre(loss));
  }
  EXPECT_THAT(err_, HasSubstr("the program is spirals/checkpoint.program"));
  EXPECT_THAT(Contents("spirals"), AllOf(testing::IsSupersetOf(before), testing::SizeIs(before.size() + 3)));
}

TEST_F(Save, AFailureLeavesTheOldCheckpoint) {
  ASSERT_EQ(Run("run spirals --feed=spirals/points.npz --save=old"), 0) << err_;
  const std::map<std::string, std::string> before = Contents("old");
  EXPECT_EQ(Run("run old --feed=spirals/points.npz --save=old", "ulimit -f 4;"), 1);
  EXPECT_THAT(err_, HasSubstr("old/checkpoint.pdparams: cannot be written"));
  WriteBatch("bad.npz", 2, 7);
  EXPECT_EQ(Run("run old --feed=bad.npz --save=old"), 1);
  EXPECT_EQ(Run("run old --feed=spirals/points.npz --save=old --out=old/checkpoint.pdopt"), 2);
  EXPECT_TRUE(Contents("old") == before);
  EXPECT_EQ(Run("run old --feed=bad.npz --save=new/below/"), 1);
  EXPECT_FALSE(fs::exists(folder_ / "new"));
}

TEST_F(Save, IsNotStoppedByWhatAKilledRunWithTheSameProcessIdLeft) {
  EXPECT_EQ(Run("run spirals --feed=spirals/points.npz --save=.", "touch .scull-$$-0.partial && exec"), 0) << err_;
  EXPECT_EQ(Run("run ."), 0) << err_;
}

TEST_F(Save, ABadTargetIsFoundBeforeTraining) {
  folder_.Write("file", "mine");
  EXPECT_EQ(Run("run spirals --feed=spirals/points.npz --steps=999999999999 --save=file"), 1);
  EXPECT_THAT(err_, HasSubstr("cannot be written"));
  for (const std::string name : {"checkpoint.pdparams", "checkpoint.pdopt", "checkpoint.program"}) {
    const std::string path = folder_.Write(fmt::format("{0}/{0}", name), "mine");
    EXPECT_EQ(Run("run spirals --feed=spirals/points.npz --steps=999999999999 --save=" + name), 1);
    EXPECT_THAT(err_, HasSubstr(name + ": is not part of a checkpoint that scull saved"));
    EXPECT_EQ(ReadFile(path), "mine");
  }
}

}  // namespace
}  // namespace scull::core
