#include <cmath>
#include <thread>

#include "platform/os/file.h"
#include "scull/model.h"
#include "scull/scull.h"
#include "tests/support/files.h"

namespace scull::c_api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// out = 2 * x + 1, with x's sequences.
constexpr std::string_view kProgram = R"(blocks { idx: 0 parent_idx: -1
  vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: -1 dims: 2 } } } }
  vars { name: "out" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: -1 dims: 2 } } } }
  ops { type: "scale" inputs { parameter: "X" arguments: "x" } outputs { parameter: "Out" arguments: "out" }
        attrs { name: "scale" type: FLOAT f: 2 } attrs { name: "bias" type: FLOAT f: 1 } } })";

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(scull_model_load_memory(kProgram.data(), kProgram.size(), nullptr, 0, nullptr, &model_, nullptr),
              SCULL_OK);
  }
  void TearDown() override { scull_model_free(model_); }

  scull_status Run(scull_results** results = nullptr) {
    return scull_model_run(model_, &input_, 1, &output_, 1, results, &message_);
  }

  void ExpectError(scull_status status, scull_status wanted, const std::string& words) {
    EXPECT_EQ(status, wanted) << words;
    EXPECT_THAT(message_ != nullptr ? message_ : "", HasSubstr(words));
    scull_free(message_);
  }

  std::string Report(const scull_profile* profile, const char* format, const char* view) {
    char* report = nullptr;
    EXPECT_EQ(scull_profile_report(profile, format, view, &report, nullptr), SCULL_OK) << format;
    const std::string text = report != nullptr ? report : "";
    scull_free(report);
    return text;
  }

  scull_model* model_ = nullptr;
  char* message_ = nullptr;
  alignas(64) std::array<float, 4> x_ = {1, 2, 3, 4};
  alignas(64) std::array<float, 5> out_ = {};
  scull_tensor input_{"x", SCULL_FLOAT32, 2, {2, 2}, x_.data(), sizeof(x_)};
  scull_tensor output_{"out", SCULL_FLOAT32, 0, {}, out_.data(), sizeof(x_)};
};

TEST_F(CApi, DescribesInputsAndOutputs) {
  EXPECT_EQ(scull_model_input_count(model_), 1);
  EXPECT_EQ(scull_model_output_count(model_), 1);
  ASSERT_EQ(scull_model_input(model_, 0, &input_, nullptr), SCULL_OK);
  ASSERT_EQ(scull_model_output(model_, 0, &output_, nullptr), SCULL_OK);
  EXPECT_EQ(std::string(input_.name) + output_.name, "xout");
  EXPECT_EQ(input_.dtype, SCULL_FLOAT32);
  EXPECT_THAT(std::vector(input_.shape, input_.shape + input_.rank), ElementsAre(-1, 2));
  ExpectError(Run(), SCULL_INVALID_ARGUMENT, "\"x\"");  // A size is still open.
  ExpectError(scull_model_input(model_, 1, &input_, &message_), SCULL_INVALID_ARGUMENT, "must be below 1");
}

TEST_F(CApi, WritesToBuffersWhereverTheyLie) {
  ASSERT_EQ(Run(), SCULL_OK);
  EXPECT_EQ(message_, nullptr);
  EXPECT_THAT(out_, ElementsAre(3, 5, 7, 9, 0));
  output_.data = &out_[1];
  ASSERT_EQ(Run(), SCULL_OK);
  EXPECT_THAT(out_, ElementsAre(3, 3, 5, 7, 9));
  output_.data = x_.data();
  ASSERT_EQ(Run(), SCULL_OK);
  EXPECT_THAT(x_, ElementsAre(3, 5, 7, 9));
}

TEST_F(CApi, ResultsHoldMemoryAndSequencesBeyondTheModel) {
  const std::array<int64_t, 3> offsets = {0, 1, 2};
  const scull_lod_level level{offsets.data(), offsets.size()};
  input_.lod = &level;
  input_.lod_levels = 1;
  output_ = {"out"};
  ExpectError(Run(), SCULL_INVALID_ARGUMENT, "give `results`");
  scull_results* results = nullptr;
  ASSERT_EQ(Run(&results), SCULL_OK);
  scull_model_free(std::exchange(model_, nullptr));
  EXPECT_EQ(output_.dtype, SCULL_FLOAT32);
  EXPECT_EQ(static_cast<float*>(output_.data)[3], 9);
  ASSERT_EQ(output_.lod_levels, 1);
  EXPECT_THAT(std::vector(output_.lod->offsets, output_.lod->offsets + output_.lod->count), ElementsAre(0, 1, 2));
  scull_results_free(results);
}

TEST_F(CApi, RefusesShortBuffersAndWrongTypes) {
  const scull_tensor good = input_;
  const auto refuses = [&](auto change, scull_status status, const char* words) {
    change(input_);
    ExpectError(Run(), status, words);
    input_ = good;
  };
  refuses([](scull_tensor& x) { --x.capacity; }, SCULL_BUFFER_TOO_SMALL, "takes 16 bytes, but its capacity is 15");
  refuses([](scull_tensor& x) { x.dtype = SCULL_INT32; }, SCULL_FAILED, "int32");
  refuses([](scull_tensor& x) { x.dtype = 99; }, SCULL_INVALID_ARGUMENT, "99 is no dtype");
  refuses([](scull_tensor& x) { x.rank = 11; }, SCULL_INVALID_ARGUMENT, "its rank is 11");
  refuses([](scull_tensor& x) { x.shape[0] = INT64_MAX; }, SCULL_INVALID_ARGUMENT, "\"x\"");
  refuses([](scull_tensor& x) { x.data = nullptr; }, SCULL_INVALID_ARGUMENT, "NULL");
  refuses([](scull_tensor& x) { x.data = static_cast<char*>(x.data) + 1; }, SCULL_INVALID_ARGUMENT, "misaligned");
  refuses([](scull_tensor& x) { x.name = nullptr; }, SCULL_INVALID_ARGUMENT, "name is NULL");
  refuses([](scull_tensor& x) { x.name = "y"; }, SCULL_FAILED, "\"y\"");
  refuses([](scull_tensor& x) { x.lod_levels = 1; }, SCULL_INVALID_ARGUMENT, "lod is NULL");
  const std::array twice = {good, good};
  ExpectError(scull_model_run(model_, twice.data(), 2, &output_, 1, nullptr, &message_), SCULL_INVALID_ARGUMENT,
              "twice");

  output_.capacity = 8;
  ExpectError(Run(), SCULL_BUFFER_TOO_SMALL, "\"out\": float32[2, 2] takes 16 bytes");
  EXPECT_THAT(std::vector(output_.shape, output_.shape + output_.rank), ElementsAre(2, 2));
  EXPECT_THAT(out_, testing::Each(0));
  output_.capacity = 16;
  output_.dtype = SCULL_INT32;
  ExpectError(Run(), SCULL_INVALID_ARGUMENT, "its buffer's dtype is 2");
  output_.dtype = SCULL_FLOAT32;
  EXPECT_EQ(Run(), SCULL_OK);
}

TEST_F(CApi, RefusesNulls) {
  scull_model* other = nullptr;
  char* report = nullptr;
  const auto refuses = [&](scull_status status) { ExpectError(status, SCULL_INVALID_ARGUMENT, "is NULL"); };
  refuses(scull_model_load(nullptr, nullptr, &other, &message_));
  refuses(scull_model_load("net", nullptr, nullptr, &message_));
  refuses(scull_model_load_memory(nullptr, 9, nullptr, 0, nullptr, &other, &message_));
  refuses(scull_model_load_memory(kProgram.data(), kProgram.size(), nullptr, 9, nullptr, &other, &message_));
  refuses(scull_model_input(nullptr, 0, &input_, &message_));
  refuses(scull_model_output(model_, 0, nullptr, &message_));
  refuses(scull_model_run(nullptr, &input_, 1, &output_, 1, nullptr, &message_));
  refuses(scull_model_run(model_, nullptr, 1, &output_, 1, nullptr, &message_));
  refuses(scull_model_run(model_, &input_, 1, nullptr, 1, nullptr, &message_));
  refuses(scull_profiler_snapshot(nullptr, &message_));
  refuses(scull_profile_open("run.timeline", nullptr, &message_));
  refuses(scull_profile_report(nullptr, "text", nullptr, &report, &message_));
  EXPECT_EQ(scull_model_input_count(nullptr) + scull_model_output_count(nullptr) + scull_range_begin(nullptr), 0);
  EXPECT_EQ(scull_model_load("absent", nullptr, &other, nullptr), SCULL_FAILED);
  EXPECT_EQ(other, nullptr);
}

TEST_F(CApi, TakesOptionsOfEarlierAndLaterReleases) {
  const std::string path = core::SourcePath("examples/spirals");
  struct {
    scull_model_options known;
    int64_t later;
  } options = {{.size = sizeof(options), .device = "abacus"}, 0};
  scull_model* other = nullptr;
  const auto load = [&] { return scull_model_load(path.c_str(), &options.known, &other, &message_); };
  ExpectError(load(), SCULL_FAILED, "abacus");
  options.later = 1;
  ExpectError(load(), SCULL_INVALID_ARGUMENT, "use a later library");
  options.known.size = 0;
  ExpectError(load(), SCULL_INVALID_ARGUMENT, "sizeof");
  options.known.size = offsetof(scull_model_options, device);
  ASSERT_EQ(load(), SCULL_OK);
  scull_model_free(other);
}

TEST_F(CApi, GivesFromMemoryAndOnManyThreadsWhatCppGives) {
  const std::string folder = core::SourcePath("tests/data/paddle-2.6/image_network");
  scull_model* net = nullptr;
  {
    const std::string program = core::ReadFile(folder + "/inference.pdmodel");
    const std::string params = core::ReadFile(folder + "/inference.pdiparams");
    ExpectError(scull_model_load_memory(program.data(), program.size(), nullptr, 0, nullptr, &net, &message_),
                SCULL_FAILED, "needs parameters");
    ASSERT_EQ(
        scull_model_load_memory(program.data(), program.size(), params.data(), params.size(), nullptr, &net, nullptr),
        SCULL_OK);
  }
  ASSERT_EQ(scull_model_input(net, 0, &input_, nullptr), SCULL_OK);
  ASSERT_EQ(scull_model_output(net, 0, &output_, nullptr), SCULL_OK);
  std::replace(input_.shape, input_.shape + input_.rank, -1, 16);
  Tensor image(DataType::kFloat32, {input_.shape, input_.shape + input_.rank});
  for (float next = 0; float& value : image.values<float>()) value = std::sin(next += 1);
  input_.data = image.values<float>().data();
  input_.capacity = image.values<float>().size_bytes();
  Tensor expected = Model(folder).Run({{input_.name, image}})[0];

  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, output = output_]() mutable {
      Tensor room(DataType::kFloat32, expected.shape());
      output.data = room.values<float>().data();
      output.capacity = room.values<float>().size_bytes();
      for (int step = 0; step < 5; ++step) {
        std::ranges::fill(room.values<float>(), 0);
        EXPECT_EQ(scull_model_run(net, &input_, 1, &output, 1, nullptr, nullptr), SCULL_OK);
        EXPECT_TRUE(std::ranges::equal(room.values<float>(), expected.values<float>()));
      }
    });
  }
  threads.clear();
  scull_model_free(net);
}

TEST_F(CApi, Profiles) {
  const core::TemporaryFolder folder;
  const std::string path = folder / "run.timeline";
  scull_profile* profile = nullptr;
  ExpectError(scull_profiler_stop(nullptr, &profile, &message_), SCULL_FAILED, "not running");
  ASSERT_EQ(scull_profiler_start(nullptr, nullptr), SCULL_OK);
  const auto request = [&](const char* name) {
    const int32_t range = scull_range_begin(name);
    EXPECT_EQ(Run(), SCULL_OK);
    scull_range_end(range);
  };
  request("forgotten");
  ASSERT_EQ(scull_profiler_reset(nullptr), SCULL_OK);
  request("early");
  ASSERT_EQ(scull_profiler_snapshot(&profile, nullptr), SCULL_OK);
  scull_profiler_pause();
  request("paused");
  scull_profiler_resume();
  request("later");
  EXPECT_THAT(Report(profile, "csv", "events"), testing::AllOf(HasSubstr("early"), testing::Not(HasSubstr("later"))));
  scull_profile_free(profile);

  ASSERT_EQ(scull_profiler_stop(path.c_str(), nullptr, nullptr), SCULL_OK);
  ASSERT_EQ(scull_profile_open(path.c_str(), &profile, nullptr), SCULL_OK);
  EXPECT_THAT(Report(profile, "text", nullptr), HasSubstr("2 steps"));
  EXPECT_THAT(Report(profile, "text", "events"), testing::Not(testing::ContainsRegex("forgotten|paused")));
  for (const char* format : {"json", "html", "prometheus"})
    EXPECT_THAT(Report(profile, format, nullptr), HasSubstr("steady"));
  char* report = nullptr;
  ExpectError(scull_profile_report(profile, "pdf", nullptr, &report, &message_), SCULL_INVALID_ARGUMENT,
              "not a format");
  ExpectError(scull_profile_report(profile, "text", "all", &report, &message_), SCULL_INVALID_ARGUMENT, "not a view");
  scull_profile_free(profile);
}

}  // namespace
}  // namespace scull::c_api
