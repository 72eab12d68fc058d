#pragma once

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "framework/program/io/numpy_files.h"
#include "tests/support/array.h"
#include "tests/support/files.h"

namespace scull::core {

// Runs the binary in a folder of its own, which has copies of the example and of an image model.
class Cli : public testing::Test {
 protected:
  Cli() {
    std::filesystem::copy(SourcePath("examples/spirals"), folder_ / "spirals");
    std::filesystem::copy(SourcePath("tests/data/paddle-2.6/image_network"), folder_ / "image");
  }

  int Run(const std::string& arguments, const std::string& before = "") {
    const std::string command = fmt::format("cd '{}' && {} '{}' {} >'{}' 2>'{}'", folder_ / "", before, SCULL_BINARY,
                                            arguments, streams_ / "out", streams_ / "err");
    const int status = std::system(command.c_str());
    out_ = ReadFile(streams_ / "out");
    err_ = ReadFile(streams_ / "err");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void WriteNpy(const std::string& name, const Array& array) const {
    const Tensor tensor = array.ToTensor();
    folder_.Write(name, NpyHeader(tensor.type()) + std::string(tensor.data<char>(), tensor.type().bytes()));
  }

  void WriteArrays(const std::string& name, const std::map<std::string, Array>& arrays) const {
    std::vector<NamedTensor> tensors;
    tensors.reserve(arrays.size());
    for (const auto& [key, array] : arrays) tensors.push_back({key, array.ToTensor()});
    AtomicFile file(folder_ / name);
    WriteNpz(tensors, file);
    file.Commit();
  }

  std::map<std::string, Array> ReadArrays(const std::string& name) const {
    std::map<std::string, Array> arrays;
    for (const auto& [key, tensor] : ReadNpz(folder_ / name)) arrays[key] = Array::From(tensor);
    return arrays;
  }

  void WriteBatch(const std::string& name, int64_t rows, double label) const {
    WriteArrays(name,
                {{"point", Random({rows, 2})}, {"label", Ints({rows, 1}, std::vector(rows, label), DataType::kInt64)}});
  }

  const TemporaryFolder folder_;
  const TemporaryFolder streams_;
  std::string out_;
  std::string err_;
};

}  // namespace scull::core
