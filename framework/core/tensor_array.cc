#include "framework/core/tensor_array.h"

#include <mutex>
#include <vector>

namespace scull::core {

struct TensorArray::Storage {
  std::mutex mutex;
  std::vector<std::shared_ptr<const Tensor>> elements;
};

std::shared_ptr<const Tensor> TensorArray::at(int64_t index) const {
  const std::lock_guard lock(storage_->mutex);
  return storage_->elements[index];
}

TensorArray TensorArray::With(int64_t index, std::shared_ptr<const Tensor> element) const {
  TensorArray result;
  result.size_ = std::max(size_, index + 1);
  std::unique_lock<std::mutex> lock;
  if (storage_) lock = std::unique_lock(storage_->mutex);
  if (storage_ && index >= size_ && std::ssize(storage_->elements) == size_) {
    result.storage_ = storage_;
  } else {
    result.storage_ = std::make_shared<Storage>();
    if (storage_) result.storage_->elements.assign(storage_->elements.begin(), storage_->elements.begin() + size_);
  }
  result.storage_->elements.resize(result.size_);
  result.storage_->elements[index] = std::move(element);
  return result;
}

}  // namespace scull::core
