#include "framework/program/io/plain_arrays.h"

#include <algorithm>
#include <map>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr std::string_view kLodSuffix = ".lod";

std::string LevelName(const std::string& name, size_t level) { return fmt::format("{}{}{}", name, kLodSuffix, level); }

bool IsLevelName(std::string_view name) {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  return digits < name.size() && name.substr(0, digits).ends_with(kLodSuffix);
}

Lod::Level OffsetsIn(const std::string& name, const Tensor& array) {
  const bool is_int64 = array.dtype() == DataType::kInt64;
  if (array.shape().rank() != 1 || !(is_int64 || array.dtype() == DataType::kInt32)) {
    Fail("{} is {}; it must be a list of int64 offsets, such as [0, 2, 5] for lengths 2 and 3", Quote(name),
         array.type().ToString());
  }
  const int64_t count = array.shape()[0];
  return is_int64 ? Lod::Level(array.data<int64_t>(), array.data<int64_t>() + count)
                  : Lod::Level(array.data<int32_t>(), array.data<int32_t>() + count);
}

}  // namespace

std::vector<NamedView> ToPlainArrays(const std::string& name, const Tensor& tensor) {
  RequireValue(name, tensor);
  const TensorType& type = tensor.type();
  std::vector<NamedView> arrays;
  if (type.form == Form::kArray) {
    for (int64_t index = 0; index < type.array.size(); ++index) {
      const std::shared_ptr<const Tensor> element = type.array.at(index);
      if (!element) continue;
      std::ranges::move(ToPlainArrays(fmt::format("{}.{}", name, index), *element), std::back_inserter(arrays));
    }
    return arrays;
  }
  arrays.push_back({name, {{type.dtype, type.shape}, tensor.data()}});
  for (const Lod::Level& level : type.lod.levels()) {
    arrays.push_back({LevelName(name, arrays.size() - 1), {{DataType::kInt64, {std::ssize(level)}}, level.data()}});
  }
  return arrays;
}

std::vector<NamedTensor> WithLods(std::vector<NamedTensor> arrays, const Program& program) {
  std::map<std::string, Lod::Level> unclaimed;
  std::vector<NamedTensor> tensors;
  for (NamedTensor& array : arrays) {
    if (IsLevelName(array.name) && program.FindVar(array.name) == nullptr) {
      unclaimed[array.name] = OffsetsIn(array.name, array.tensor);
    } else {
      tensors.push_back(std::move(array));
    }
  }
  for (auto& [name, tensor] : tensors) {
    std::vector<Lod::Level> levels;
    while (auto level = unclaimed.extract(LevelName(name, levels.size()))) levels.push_back(std::move(level.mapped()));
    if (levels.empty()) continue;
    try {
      tensor.Reset({.dtype = tensor.dtype(), .shape = tensor.shape(), .lod = Lod(std::move(levels))});
    } catch (const Error& error) {
      Fail("the feed {}: {}", Quote(name), error.what());
    }
  }
  if (!unclaimed.empty()) {
    Fail("{} is a level of no feed's LoD; the levels of the feed NAME are NAME.lod0, NAME.lod1 and so on, with no gap",
         Quote(unclaimed.begin()->first));
  }
  return tensors;
}

void RequireValue(const std::string& name, const Tensor& fetched) {
  if (fetched.type().form != Form::kUnset) return;
  Fail("{} has no value, because the block that writes it did not run; fetch what the program selects from it",
       Quote(name));
}

}  // namespace scull::core
