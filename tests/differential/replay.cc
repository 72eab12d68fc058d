#include "tests/differential/replay.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "api/session.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/error.h"

namespace scull::core {
namespace {

Tensor ParseTensor(std::string_view bytes) {
  return ParseNpy(bytes.size(), [&](void* out, size_t count) {
    Require(count <= bytes.size(), "an array is cut short");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(out), count));
  });
}

// `offsets` has the levels with commas between them.
void SetLod(Tensor& tensor, const std::string& offsets) {
  std::vector<Lod::Level> levels;
  std::istringstream all(offsets);
  for (std::string level; std::getline(all, level, ',');) {
    std::istringstream numbers(level);
    levels.emplace_back(std::istream_iterator<int64_t>(numbers), std::istream_iterator<int64_t>());
  }
  TensorView view = tensor.view();
  view.type.lod = Lod(std::move(levels));
  tensor = Tensor(view);
}

std::vector<NamedTensor>* TensorsOfKind(RecordedCase& recorded, std::string_view kind) {
  if (kind == "feed") return &recorded.feeds;
  if (kind == "state") return &recorded.state;
  if (kind == "fetch") return &recorded.fetches;
  return kind == "final" ? &recorded.final_state : nullptr;
}

std::string Describe(const TensorType& type) {
  const std::string dense = TensorType{type.dtype, type.shape}.ToString();
  return type.lod.empty() ? dense : fmt::format("{} with LoD {}", dense, type.lod.levels());
}

// An error may be `tolerance` times the element's magnitude, or that of the tensor's largest element, where sums
// cancel. The latter is kept within bounds, so that neither a huge element nor a tensor of rounding noise decides.
template <typename T>
int64_t FirstDifference(std::span<const T> got, std::span<const T> want, const RecordedCase& recorded) {
  double scale = 0.1;
  for (const double value : want) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  scale = recorded.relative ? 0 : std::min(scale, 100.0);
  const double tolerance = recorded.tolerance * (std::is_same_v<T, double> ? 0.01 : 1);
  const auto agree = [&](T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(b)) return std::isnan(a);
      if (std::isfinite(b)) return std::abs(double{a} - b) <= tolerance * std::max<double>(scale, std::abs(b));
    }
    return a == b;
  };
  return std::ranges::mismatch(got, want, agree).in1 - got.begin();
}

void RequireAgreement(const Tensor& got, const NamedTensor& expected, const RecordedCase& recorded) {
  const Tensor& want = expected.tensor;
  Require(got.type() == want.type(), "{} is {}, and Paddle's is {}", expected.name, Describe(got.type()),
          Describe(want.type()));
  VisitDataType(want.dtype(), [&]<typename T>(T) {
    const std::span<const T> ours(got.data<T>(), got.shape().numel());
    const std::span<const T> theirs(want.data<T>(), ours.size());
    const size_t first = FirstDifference(ours, theirs, recorded);
    if (first == ours.size()) return;
    const size_t shown = std::min<size_t>(6, ours.size() - first);
    Fail("{} {} from element {} is {}, and Paddle's is {}", expected.name, Describe(want.type()), first,
         fmt::join(ours.subspan(first, shown), " "), fmt::join(theirs.subspan(first, shown), " "));
  });
}

std::shared_ptr<const Program> Load(const std::string& bytes, const RecordedCase& recorded) {
  auto program = std::make_shared<Program>(ParseProgram(bytes, recorded.name));
  ResolveOpsOrFail(*program, ParseRelease(recorded.release).value_or(Release::k2_6), *CpuBackend().registry);
  return program;
}

void Replay(const RecordedCase& recorded, const OpRegistry& registry, const ExecutorOptions& options) {
  Scope scope;
  Executor executor(registry, scope, options);
  std::vector<Tensor> results;
  if (!recorded.startup.empty()) executor.Run({.program = Load(recorded.startup, recorded)}, {}, results);
  for (const auto& [name, tensor] : recorded.state) scope.Set(name, tensor.view());

  Request request{.program = Load(recorded.program, recorded)};
  std::vector<TensorView> feeds;
  for (const auto& [name, tensor] : recorded.feeds) {
    request.feeds.push_back(name);
    feeds.push_back(tensor.view());
  }
  for (const auto& [name, tensor] : recorded.fetches) request.fetches.push_back(name);
  if (request.program->is_pir) request.fetches = request.program->DefaultFetches();
  for (int step = 0; step < recorded.steps; ++step) executor.Run(request, feeds, results);

  Require(results.size() == recorded.fetches.size(), "there are {} fetches, and Paddle has {}", results.size(),
          recorded.fetches.size());
  for (size_t i = 0; i < results.size(); ++i) RequireAgreement(results[i], recorded.fetches[i], recorded);
  for (const NamedTensor& variable : recorded.final_state)
    RequireAgreement(scope.Get(variable.name), variable, recorded);
}

}  // namespace

std::vector<RecordedCase> ReadCases(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  Require(file != nullptr, "{}: cannot be opened", path);
  std::vector<RecordedCase> cases;
  for (std::string line(4096, '\0'); gzgets(file.get(), line.data(), line.size()) != nullptr;) {
    std::istringstream header(line.substr(0, line.find('\n')));
    std::string kind;
    std::string name;
    int size = 0;
    std::getline(header >> kind >> size >> std::ws, name);
    std::string bytes(size, '\0');
    if (kind == "case") cases.push_back({.name = name});
    Require(!cases.empty() && gzread(file.get(), bytes.data(), size) == size, "{}: is damaged; store it again", path);

    RecordedCase& recorded = cases.back();
    if (kind == "release") recorded.release = name;
    if (kind == "label") recorded.label = name;
    if (kind == "program") recorded.program = bytes;
    if (kind == "startup") recorded.startup = bytes;
    if (kind == "steps") recorded.steps = std::stoi(name);
    if (kind == "relative") recorded.relative = true;
    if (kind == "relative" || kind == "tolerance") recorded.tolerance = std::stod(name);
    if (std::vector<NamedTensor>* tensors = TensorsOfKind(recorded, kind)) {
      const size_t space = name.find(' ');  // The LoD follows the name.
      tensors->push_back({name.substr(0, space), ParseTensor(bytes)});
      if (space != std::string::npos) SetLod(tensors->back().tensor, name.substr(space));
    }
  }
  return cases;
}

std::vector<RecordedCase> ReadAllCases(const std::string& folder) {
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  std::vector<RecordedCase> cases;
  for (const std::filesystem::path& file : files) std::ranges::move(ReadCases(file), std::back_inserter(cases));
  return cases;
}

std::string Disagreement(const RecordedCase& recorded, const Backend& backend) {
  for (const auto& [passes, threads] : {std::pair("none", 1), std::pair("all", 2)}) {
    try {
      Replay(recorded, *backend.registry,
             {.threads = threads, .passes = PassSet::Parse(passes), .device = backend.device});
    } catch (const std::exception& error) {
      return fmt::format("with --passes={}, {}", passes, error.what());
    }
  }
  return "";
}

std::set<std::string> OpTypes(const RecordedCase& recorded) {
  std::set<std::string> types;
  const Program program = ParseProgram(recorded.program, recorded.name);
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) types.insert(op.type);
  }
  return types;
}

}  // namespace scull::core
