#include "tools/results.h"

#include <cstring>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::tools {

using namespace core;

void History::Add(int64_t step, const std::vector<core::Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& result = results[i];
    if (step == 0) {
      Shape shape = {steps_};
      for (const int64_t dim : result.shape()) shape.push_back(dim);
      stacked_.push_back({names_[i], Tensor(result.dtype(), shape)});
    }
    Tensor& stack = stacked_[i].tensor;
    const Shape first = stack.shape().Axes(1, stack.shape().rank());
    if (result.shape() != first) {
      Fail(
          "--history cannot stack {}: it was {} in the first step and is {} in step {}; use batches of one size, or "
          "--out",
          Quote(names_[i]), first, result.shape(), step + 1);
    }
    std::memcpy(stack.data<char>() + step * result.type().bytes(), result.data(), result.type().bytes());
  }
}

std::string Summarise(const NamedTensor& result) {
  constexpr int64_t kShown = 6;
  const Tensor& tensor = result.tensor;
  std::string line = fmt::format("{}  {} ", Printable(result.name), tensor.type().ToString());
  if (tensor.dtype() == DataType::kFloat16) return line + "\n";
  VisitDataType(tensor.dtype(), [&]<typename T>(T) {
    using Shown = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;  // A file's bool may hold any byte.
    for (int64_t i = 0; i < std::min(kShown, tensor.shape().numel()); ++i)
      line += fmt::format(" {}", tensor.data<Shown>()[i]);
  });
  return line + (tensor.shape().numel() > kShown ? " ...\n" : "\n");
}

}  // namespace scull::tools
