#include "framework/parallel/messages.h"

#include <glog/logging.h>

#include <cstring>

#include "platform/os/file.h"

namespace scull::core {
namespace {

void Take(std::string_view& bytes, void* to, size_t count) {
  CHECK_LE(count, bytes.size());
  if (count > 0) std::memcpy(to, bytes.data(), count);
  bytes.remove_prefix(count);
}

void AppendList(std::span<const int64_t> numbers, std::string& bytes) {
  AppendNumber(std::ssize(numbers), bytes);
  for (const int64_t number : numbers) AppendNumber(number, bytes);
}

std::vector<int64_t> TakeList(std::string_view& bytes) {
  std::vector<int64_t> numbers(TakeNumber(bytes));
  Take(bytes, numbers.data(), numbers.size() * sizeof(int64_t));
  return numbers;
}

}  // namespace

void AppendNumber(int64_t number, std::string& bytes) { bytes += BytesOf(number); }

int64_t TakeNumber(std::string_view& bytes) {
  int64_t number = 0;
  Take(bytes, &number, sizeof(number));
  return number;
}

void AppendTensor(const TensorView& tensor, std::string& bytes) {
  const TensorType& type = tensor.type;
  AppendNumber(static_cast<int64_t>(type.dtype), bytes);
  AppendList({type.shape.begin(), type.shape.end()}, bytes);
  AppendNumber(std::ssize(type.lod.levels()), bytes);
  for (const Lod::Level& level : type.lod.levels()) AppendList(level, bytes);
  if (type.bytes() > 0) bytes.append(static_cast<const char*>(tensor.data), type.bytes());
}

Tensor TakeTensor(std::string_view& bytes) {
  TensorType type{.dtype = static_cast<DataType>(TakeNumber(bytes))};
  type.shape = Shape(TakeList(bytes));
  std::vector<Lod::Level> levels(TakeNumber(bytes));
  for (Lod::Level& level : levels) level = TakeList(bytes);
  type.lod = Lod(std::move(levels));
  Tensor tensor;
  tensor.Reset(type);
  Take(bytes, tensor.data(), type.bytes());
  return tensor;
}

}  // namespace scull::core
