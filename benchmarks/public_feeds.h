// A stored case's feeds as an application would hold them, for measuring a step through the public interface.
#pragma once

#include <cstring>
#include <map>
#include <string>

#include "framework/program/io/model_files.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/plain_arrays.h"
#include "framework/program/io/program_file.h"
#include "scull/tensor.h"

namespace scull::core {

inline std::map<std::string, scull::Tensor> ReadPublicFeeds(const std::string& npz_path, const std::string& model) {
  std::map<std::string, scull::Tensor> feeds;
  const Program program = ReadProgram(FindPrograms(model).main);
  for (const auto& [name, from] : WithLods(ReadNpz(npz_path), program)) {
    scull::Tensor to(static_cast<scull::DataType>(from.dtype()), {from.shape().begin(), from.shape().end()});
    const void* data = from.data();
    VisitDataType(from.dtype(),
                  [&]<typename T>(T) { std::memcpy(to.values<T>().data(), data, to.values<T>().size_bytes()); });
    to.set_lod(from.type().lod.levels());
    feeds.emplace(name, to);
  }
  return feeds;
}

}  // namespace scull::core
