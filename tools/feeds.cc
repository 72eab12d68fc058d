#include "tools/feeds.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <random>

#include "framework/io/npy.h"
#include "framework/io/npz.h"
#include "platform/error.h"
#include "platform/text.h"
#include "tools/command.h"

namespace scull::tools {
namespace {

using namespace core;
namespace fs = std::filesystem;

std::vector<NamedTensor> RandomInputs(const Program& program, const Shapes& shapes) {
  const std::vector<std::string> inputs = program.InputNames();
  for (const auto& [name, shape] : shapes) {
    Require(std::ranges::find(inputs, name) != inputs.end(), "{}: has no input called {}; its inputs are {}",
            Printable(program.path), Quote(name), QuoteAll(inputs));
  }
  std::mt19937 engine(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs should repeat.
  std::vector<NamedTensor> tensors;
  std::vector<std::string> descriptions;
  for (const std::string& name : inputs) {
    const VarDesc* var = program.FindVar(name);
    if (var == nullptr || !var->dtype) continue;  // The executor says what is wrong with it.
    Shape shape = shapes.contains(name) ? shapes.at(name) : var->shape;
    if (shape.rank() > 0 && shape[0] < 0) shape[0] = 1;
    Require(std::ranges::none_of(shape, [](int64_t dim) { return dim < 0; }),
            "{}: the input {} is declared as {}, with sizes unknown; give them with --shape={}:N,N,... or use --feed",
            Printable(program.path), Quote(name), var->shape, Printable(name));
    Tensor tensor(*var->dtype, shape);
    VisitDataType(tensor.dtype(), [&]<typename T>(T) {
      // Integers are usually labels or ids, and any classifier or table has a 0 and a 1.
      std::uniform_real_distribution<float> distribution(0, std::is_floating_point_v<T> ? 1 : 2);
      std::generate_n(tensor.data<T>(), shape.numel(), [&] { return static_cast<T>(distribution(engine)); });
    });
    descriptions.push_back(fmt::format("{} {}", Quote(name), tensor.type().ToString()));
    tensors.push_back({name, std::move(tensor)});
  }
  if (!tensors.empty())
    Notice("there is no --feed, so the inputs are seeded random values: " + Join(descriptions, ", "));
  return tensors;
}

std::vector<std::string> ArchivesIn(const std::string& folder) {
  std::vector<std::string> archives;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".npz" && !path.filename().string().starts_with('.')) archives.push_back(path.string());
  }
  Require(!archives.empty(), "{}: holds no .npz file; save each batch there with numpy.savez", Printable(folder));
  std::ranges::sort(archives);
  return archives;
}

// numpy's default types, where a program's are the narrower float or the wider integer.
bool IsHarmlessConversion(DataType from, DataType to) {
  return (from == DataType::kFloat64 && to == DataType::kFloat32) ||
         (from == DataType::kInt32 && to == DataType::kInt64);
}

Tensor Converted(const Tensor& source, DataType to) {
  Tensor result(to, source.shape());
  const int64_t count = source.shape().numel();
  if (to == DataType::kFloat32) {
    std::copy_n(source.data<double>(), count, result.data<float>());
  } else {
    std::copy_n(source.data<int32_t>(), count, result.data<int64_t>());
  }
  return result;
}

}  // namespace

Shapes ParseShapes(const std::string& text) {
  Shapes shapes;
  for (const std::string& entry : Split(text, ';')) {
    const size_t colon = entry.rfind(':');
    Require(colon != std::string::npos, "{} has no name; write NAME:1,3,224,224", Quote(entry));
    Shape& shape = shapes[entry.substr(0, colon)] = {};
    for (const std::string& part : Split(entry.substr(colon + 1), ',')) {
      int64_t dim = -1;
      const char* const end = part.data() + part.size();
      const char* const start = part.data() + std::min(part.find_first_not_of(' '), part.size());
      Require(std::from_chars(start, end, dim).ptr == end && dim >= 0, "{} is not a size; write NAME:1,3,224,224",
              Quote(part));
      shape.push_back(dim);
    }
  }
  return shapes;
}

Feeds::Feeds(const Program& program, const std::string& source, const Shapes& shapes) : program_(program) {
  std::error_code ignored;
  if (source.empty()) {
    SetBatch(RandomInputs(program, shapes), "");
  } else if (fs::is_directory(source, ignored)) {
    archives_ = ArchivesIn(source);
  } else if (fs::exists(source, ignored) || source.find('=') == std::string::npos) {
    archives_ = {source};
  } else {
    std::vector<NamedTensor> tensors;
    for (const std::string& entry : Split(source, ',')) {
      const size_t equals = entry.find('=');
      if (equals == std::string::npos)
        throw UsageError("--feed: " + Quote(entry) + " has no name; write NAME=FILE.npy");
      arrays_.push_back(entry.substr(equals + 1));
      tensors.push_back({entry.substr(0, equals), ReadNpy(arrays_.back())});
    }
    SetBatch(std::move(tensors), source);
  }
}

const Batch& Feeds::BatchFor(int64_t step) {
  if (!archives_.empty() && loaded_ != step % archives_.size()) {
    SetBatch(ReadNpz(FileFor(step)), FileFor(step));
    loaded_ = step % archives_.size();
  }
  return batch_;
}

void Feeds::SetBatch(std::vector<NamedTensor> tensors, const std::string& source) {
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  batch_ = {};
  for (auto& [name, tensor] : tensors) {
    const VarDesc* var = program_.FindVar(name);
    if (var == nullptr && name.ends_with(".lod0")) {
      Fail("{}: {} gives a LoD, which none of scull's ops take; leave it out", Printable(source), Quote(name));
    }
    if (var != nullptr && var->dtype && IsHarmlessConversion(tensor.dtype(), *var->dtype)) {
      if (std::ranges::find(converted_, name) == converted_.end()) {
        Notice(fmt::format("the feed {} is {}, and is converted to {}", Quote(name), NameOf(tensor.dtype()),
                           NameOf(*var->dtype)));
        converted_.push_back(name);
      }
      tensor = Converted(tensor, *var->dtype);
    }
    batch_.names.push_back(name);
    batch_.views.push_back(tensor.view());
    batch_.tensors.push_back(std::move(tensor));
  }
}

}  // namespace scull::tools
