#include "tools/results.h"

#include <cstring>

#include "framework/program/io/plain_arrays.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::tools {
namespace {

using namespace core;

[[noreturn]] void FailToStack(const std::string& name, const std::string& first, const std::string& now, int64_t step) {
  Fail("--history cannot stack {}: it was {} in the first step and is {} in step {}; use batches of one size, or --out",
       Quote(name), first, now, step + 1);
}

std::string FirstValues(const TensorView& array) {
  constexpr int64_t kShown = 6;
  if (array.type.dtype == core::DataType::kFloat16 || IsComplex(array.type.dtype)) return "";
  const int64_t count = array.type.shape.numel();
  std::string text;
  VisitDataType(array.type.dtype, [&]<typename T>(T) {
    using Shown = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;  // A file's bool may hold any byte.
    const auto* values = static_cast<const Shown*>(array.data);
    for (int64_t i = 0; i < std::min(kShown, count); ++i) text += fmt::format(" {}", values[i]);
  });
  return count > kShown ? text + " ..." : text;
}

}  // namespace

void History::Add(const std::vector<core::Tensor>& results) {
  const int64_t step = steps_;
  size_t next = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    for (const auto& [name, array] : ToPlainArrays(names_[i], results[i])) {
      const TensorType& type = array.type;
      if (step == 0) {
        Shape shape = {most_steps_};
        for (const int64_t dim : type.shape) shape.push_back(dim);
        stacked_.push_back({name, core::Tensor(type.dtype, shape)});
      }
      if (next == stacked_.size()) FailToStack(name, "absent", type.ToString(), step);
      auto& [stack_name, stack] = stacked_[next++];
      const TensorType first{stack.dtype(), stack.shape().Axes(1, stack.shape().rank())};
      if (name != stack_name) FailToStack(stack_name, first.ToString(), "replaced by " + Quote(name), step);
      if (type != first) FailToStack(name, first.ToString(), type.ToString(), step);
      if (type.bytes() > 0) std::memcpy(stack.data<char>() + step * type.bytes(), array.data, type.bytes());
    }
  }
  if (next < stacked_.size()) FailToStack(stacked_[next].name, "there", "absent", step);
  ++steps_;
}

const std::vector<NamedTensor>& History::Finish() {
  for (NamedTensor& stack : stacked_) {
    TensorType type = stack.tensor.type();
    type.shape[0] = steps_;
    stack.tensor.Reset(type);  // It keeps its memory.
  }
  return stacked_;
}

std::string Summarise(const NamedTensor& result) {
  std::string text;
  for (const auto& [name, array] : ToPlainArrays(result.name, result.tensor)) {
    text += fmt::format("{}  {} {}\n", Printable(name), array.type.ToString(), FirstValues(array));
  }
  return text.empty() ? fmt::format("{}  {}\n", Printable(result.name), result.tensor.type().ToString()) : text;
}

}  // namespace scull::tools
