// Counts what a steady step allocates. It replaces malloc, and so is a program of its own, which the sanitizers skip.
#include <atomic>
#include <cerrno>

#include "benchmarks/public_feeds.h"
#include "scull/model.h"
#include "scull/scull.h"
#include "tests/support/files.h"

namespace {

std::atomic<int64_t> allocations = 0;

void* Counted(void* memory) {
  ++allocations;
  return memory;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* old, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept { return Counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t bytes) noexcept { return Counted(__libc_calloc(count, bytes)); }
void* realloc(void* old, size_t bytes) noexcept { return Counted(__libc_realloc(old, bytes)); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return Counted(__libc_memalign(alignment, bytes)); }
int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  return (*memory = Counted(__libc_memalign(alignment, bytes))) != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace scull {
namespace {

// The list, and for each tensor its elements, their owner, its shape and its LoD.
int64_t AllocationsIn(const std::vector<Tensor>& results) {
  int64_t count = 1;
  for (const Tensor& result : results)
    count += 2 + (result.shape().empty() ? 0 : 1) + (result.lod().empty() ? 0 : 1 + std::ssize(result.lod()));
  return count;
}

void ExpectOnlyResults(const std::string& path, const std::string& feed_path) {
  constexpr int kSteps = 12;
  const std::map<std::string, Tensor> feeds = core::ReadPublicFeeds(feed_path, path);
  for (const int threads : {1, 2}) {
    const Model model(path, {.threads = threads});
    const int64_t of_results = AllocationsIn(model.Run(feeds));
    for (int step = 0; step < 3; ++step) model.Run(feeds);
    std::vector<int64_t> counts(kSteps);
    for (int64_t& count : counts) {
      const int64_t before = allocations;
      model.Run(feeds);
      count = allocations - before;
    }
    // A worker gets its scratch memory when it first takes a part of some op, and that may be in any step.
    if (threads > 1) counts = {std::ranges::min(counts)};
    EXPECT_THAT(counts, testing::Each(of_results)) << path << " on " << threads << " threads";
  }
}

TEST(SteadyStep, AllocatesOnlyItsResults) {
  ExpectOnlyResults(core::SourcePath("examples/spirals"), core::SourcePath("examples/spirals/points.npz"));
  for (const char* name : {"arithmetic", "convolutions", "image_network", "resampling", "training", "transformer"}) {
    const std::string folder = core::SourcePath("tests/data/paddle-2.6/") + name;
    ExpectOnlyResults(folder, folder + "/feed.npz");
  }
}

TEST(SteadyStep, IntoTheCallersBufferAllocatesNothing) {
  const std::string path = core::SourcePath("tests/data/paddle-2.6/image_network");
  Tensor image = core::ReadPublicFeeds(path + "/feed.npz", path).at("x");
  Tensor result = Model(path).Run({{"x", image}})[0];
  const scull_model_options options = {.size = sizeof(options), .threads = 1};
  scull_model* model = nullptr;
  ASSERT_EQ(scull_model_load(path.c_str(), &options, &model, nullptr), SCULL_OK);
  scull_tensor input;
  scull_tensor output;
  scull_model_input(model, 0, &input, nullptr);
  scull_model_output(model, 0, &output, nullptr);
  for (const auto& [tensor, buffer] : {std::pair(&input, &image), {&output, &result}}) {
    std::ranges::copy(buffer->shape(), tensor->shape);
    tensor->data = buffer->values<float>().data();
    tensor->capacity = buffer->values<float>().size_bytes();
  }
  int64_t before = 0;
  for (int step = 0; step < 5; ++step) {
    before = allocations;
    ASSERT_EQ(scull_model_run(model, &input, 1, &output, 1, nullptr, nullptr), SCULL_OK);
  }
  EXPECT_EQ(allocations, before);
  scull_model_free(model);
}

TEST(SteadyStep, OfRealModelsAllocatesOnlyItsResults) {
  if (!core::HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  for (const std::string name :
       {"ocr_cls_mobile_v2", "ocr_det_v3", "ocr_rec_crnn_en", "humanseg_v2_lite", "lstm_rumor"})
    ExpectOnlyResults(core::SharedPath("models/" + name), core::SharedPath("cases/" + name + "/feed.npz"));
  for (const std::string name : {"fluid_fc", "fluid_lenet", "mlp", "embed_cnn", "stn_gru"})
    ExpectOnlyResults(core::SharedPath("cases/" + name), core::SharedPath("cases/" + name + "/feed.npz"));
}

}  // namespace
}  // namespace scull
