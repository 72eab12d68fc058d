#include "tests/fuzz/targets.h"

#include <glog/logging.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <future>

#include "api/exec/feed_sample.h"
#include "api/tuning/tuning_file.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/model_name.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/io/state_dict.h"
#include "framework/program/io/tensor_record.h"
#include "platform/error.h"
#include "platform/profiler/timeline_format.h"
#include "proto/framework.pb.h"
#include "proto/nodetree.pb.h"
#include "proto/profiler.pb.h"
#include "report/diff.h"
#include "report/export/chrome_trace.h"
#include "report/export/fluid_profile.h"
#include "report/export/stack_formats.h"
#include "report/live/prometheus.h"
#include "report/live/watch.h"
#include "report/report.h"
#include "report/whatif.h"
#include "tests/fuzz/mutate_message.h"
#include "tests/fuzz/runnable.h"
#include "tests/support/files.h"

namespace scull::core::fuzz {
namespace {

namespace fs = std::filesystem;
using Seeds = std::vector<std::string>;

// So that an input which asks for much is refused quickly, and a slow one is a finding.
[[maybe_unused]] const int kLimits = setenv("SCULL_MAX_MEMORY_MIB", "8", 0) +
                                     setenv("SCULL_MAX_LOOP_PASSES", "200", 0);  // NOLINT(concurrency-mt-unsafe)

std::string AsFile(std::string_view bytes) {
  static const TemporaryFolder kFolder;
  return kFolder.Write("input", bytes);
}

Seeds FilesEndingIn(const std::vector<std::string>& endings) {
  constexpr size_t kLargestSeedBytes = 64 << 10;
  std::set<fs::path> paths;
  for (const std::string& folder : {SourcePath("tests/data"), SourcePath("examples")}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const auto fits = [&](const std::string& ending) { return entry.path().string().ends_with(ending); };
      if (std::ranges::any_of(endings, fits) && entry.file_size() <= kLargestSeedBytes) paths.insert(entry.path());
    }
  }
  Seeds seeds;
  for (const fs::path& path : paths) seeds.push_back(ReadFile(path));
  return seeds;
}

Seeds StoredCases(bool as_json) {
  Seeds seeds;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(SourcePath("tests/data/differential")), {})) {
    for (const RecordedCase& recorded : ReadCases(file)) {
      if (!as_json) seeds.push_back(AsRunnable(recorded));
      if (as_json && LooksLikeJsonProgram(recorded.program)) seeds.push_back(recorded.program);
    }
  }
  return seeds;
}

// A thread keeps its scratch memory, which would count against the next input's limit.
void RunOnNewThread(std::string_view bytes) { std::async(std::launch::async, LoadPlanAndRun, bytes).get(); }

void ReadAnyProgram(std::string_view bytes) {
  DescribeContent(bytes);
  const Program program = ParseProgram(bytes, "fuzzed");
  program.InputNames();
  program.DefaultFetches();
}

template <typename Message>
std::string MutateAs(std::string_view bytes, std::mt19937& engine) {
  Message message;
  if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) return std::string(bytes);
  do {
    if constexpr (std::is_same_v<Message, proto::ProgramDesc>) {
      engine() % 2 == 0 ? MutateAnAttribute(message, engine) : MutateMessage(message, engine);
    } else {
      MutateMessage(message, engine);
    }
  } while (engine() % 3 == 0);
  return message.SerializePartialAsString();
}

void ReadRecords(std::string_view bytes) {
  static const Program kProgram = ReadProgram(SourcePath("tests/data/parameters/2.6/dynamic/model.pdmodel"));
  const std::string path = AsFile(bytes);
  CountRecords(path);
  Scope scope;
  LoadParameters(kProgram, path, scope);
}

void ReadPickle(std::string_view bytes) {
  StateDict file(AsFile(bytes));
  for (const std::string& key : file.Keys()) {
    file.StructuredName(key);
    for (const std::optional<PickledArray>& array : {file.FindKey(key), file.FindVariable(key)}) {
      if (array) file.Read(*array);
    }
  }
}

Seeds Arrays() {
  Seeds seeds;
  for (const std::string& archive : FilesEndingIn({"static/feed.npz", "arithmetic/feed.npz"})) {
    for (const auto& [name, tensor] : ReadNpz(AsFile(archive)))
      seeds.push_back(NpyHeader(tensor.type()).append(tensor.data<char>(), tensor.type().bytes()));
  }
  return seeds;
}

void ShowEveryView(const std::string& path) {
  const auto discard = [](std::string_view /*text*/) {};
  const Analysis analysis({&path, 1});
  for (const std::string& view : ViewNames()) ReportAsText(analysis, view);
  WriteReportAsJson(analysis, discard);
  WriteReportAsHtml(analysis, discard);
  AsText(DiffView(Compare(analysis, analysis)));
  WriteChromeTrace(std::array{LabelledProfile{"fuzzed", path}}, discard);
  WriteFluidProfile({&path, 1}, discard);
  WritePprof(analysis, {}, discard);
  WritePrometheus(analysis, discard);
  if (analysis.recording().has_rank())
    ReportAsText(Analysis(std::vector{path, SourcePath("tests/data/timelines/v1_rank1.timeline")}), "summary");
  if (analysis.plans.empty()) return;
  const proto::Plan& plan = *analysis.plans[0].plan;
  Predict(analysis, {.threads = plan.device() == "cpu" ? std::optional(3) : std::nullopt,
                     .ranks = plan.places() == 0 && plan.gradients_size() > 0 ? std::optional(4) : std::nullopt});
}

// Calls `change` on each payload, and gives each chunk a good checksum, without which nothing would be read.
std::string Resealed(std::string_view bytes, FunctionRef<std::string(uint32_t kind, std::string_view)> change) {
  std::string sealed(bytes.substr(0, profiler::FileHeader().size()));
  bytes.remove_prefix(sealed.size());
  for (profiler::ChunkHeader header{}; bytes.size() >= sizeof(header);) {
    std::memcpy(&header, bytes.data(), sizeof(header));
    const std::string_view payload = bytes.substr(sizeof(header), header.size);
    sealed += profiler::ChunkOf(header.kind, change(header.kind, payload));
    bytes.remove_prefix(sizeof(header) + payload.size());
  }
  return sealed.append(bytes);
}

void ReadTimeline(std::string_view bytes) {
  const std::string path =
      AsFile(Resealed(bytes, [](uint32_t /*kind*/, std::string_view payload) { return std::string(payload); }));
  ShowEveryView(path);
  AsText(Watch(path).Look());
}

std::string MutateTimeline(std::string_view bytes, std::mt19937& engine) {
  constexpr std::array kByKind = {MutateAs<proto::Definitions>, MutateAs<proto::Events>, MutateAs<proto::Totals>,
                                  MutateAs<proto::DeviceActivities>, MutateAs<proto::Tally>};
  return Resealed(bytes, [&](uint32_t kind, std::string_view payload) {
    return kind - 1 < kByKind.size() && engine() % 3 == 0 ? kByKind[kind - 1](payload, engine) : std::string(payload);
  });
}

// scull's own exports, and other profilers' files if they lie beside the tree.
Seeds Traces() {
  Seeds seeds = FilesEndingIn({".seed.json"});
  for (const std::string& timeline : FilesEndingIn({".timeline"})) {
    const std::string path = AsFile(timeline);
    const auto append = [&](std::string_view text) { seeds.back() += text; };
    seeds.emplace_back();
    WriteChromeTrace(std::array{LabelledProfile{"seed", path}}, append);
    seeds.emplace_back();
    WriteFluidProfile({&path, 1}, append);
  }
  if (!HasSharedFolder()) return seeds;
  for (const char* name :
       {"profiles/v1_8_seed_memory.profile", "profiles/v2_6_train.pb", "traces/edge_multiprocess.json",
        "traces/edge_unclosed_array.json", "traces/kineto_multi_stream.json.gz"}) {
    seeds.push_back(ReadFile(SharedPath(name)));
  }
  return seeds;
}

std::string MutateTrace(std::string_view bytes, std::mt19937& engine) {
  if (bytes.starts_with('{') || bytes.starts_with('[')) return MutateJson(bytes, engine);
  const bool has_trees = proto::nodetree::NodeTrees().ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  return has_trees ? MutateAs<proto::nodetree::NodeTrees>(bytes, engine)
                   : MutateAs<proto::fluid::Profile>(bytes, engine);
}

std::string MutateFeedName(std::string_view bytes, std::mt19937& engine) {
  constexpr std::string_view kLetters = "0123456789abcdefx-";
  std::string name(bytes);
  return name.replace(engine() % (name.size() + 1), engine() % 2, 1, kLetters[engine() % kLetters.size()]);
}

constexpr std::array kTargets = {
    Target{"program", ReadAnyProgram,
           [] {
             return FilesEndingIn({".pdmodel", ".pbtxt"});
           }},
    Target{"pir", RunOnNewThread, [] { return StoredCases(/*as_json=*/true); }, MutateJson},
    Target{"run", RunOnNewThread, [] { return StoredCases(/*as_json=*/false); }, MutateAs<proto::ProgramDesc>},
    Target{"parameters", ReadRecords, [] { return FilesEndingIn({".pdiparams"}); }},
    Target{"pickle", ReadPickle,
           [] {
             return FilesEndingIn({".pdparams", ".pdopt", ".info"});
           }},
    Target{"npy", [](std::string_view bytes) { ReadNpy(AsFile(bytes)); }, Arrays},
    Target{"npz", [](std::string_view bytes) { ReadNpz(AsFile(bytes)); }, [] { return FilesEndingIn({"feed.npz"}); }},
    Target{"feed_name",
           [](std::string_view bytes) {
             Require(SampledBatch::FromFileName(std::string(bytes), 0).has_value(), "it is another file's name");
           },
           [] {
             return Seeds{SampledBatch{{6, 3, 48, 320}, UINT64_MAX / 7}.FileName()};
           },
           MutateFeedName},
    Target{"model_name",
           [](std::string_view bytes) {
             const std::string name = NameInSettings(bytes);
             CHECK(bytes.find(name) != std::string_view::npos && name.find('\n') == std::string::npos);
             Require(!name.empty(), "it names no model");
           },
           [] { return Seeds{"Global:\n  model_name: 'PP-OCRv5_mobile_det'  # Text.\nPreProcess:\n  ops: []\n"}; }},
    Target{"tuning",
           [](std::string_view bytes) {
             const std::string text = TextOf(ParseTuning(bytes, "fuzzed"));
             CHECK_EQ(TextOf(ParseTuning(text, "written")), text);
           },
           [] { return FilesEndingIn({".tuning.json"}); }, MutateJson},
    Target{"timeline", ReadTimeline, [] { return FilesEndingIn({".timeline"}); }, MutateTimeline},
    Target{"trace", [](std::string_view bytes) { ShowEveryView(AsFile(bytes)); }, Traces, MutateTrace},
};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

bool Try(const Target& target, std::string_view bytes) {
  try {
    target.run(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace scull::core::fuzz
