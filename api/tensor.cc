#include "scull/tensor.h"

#include <cstring>

#include "framework/tensor.h"
#include "platform/error.h"

namespace scull {
namespace {

std::shared_ptr<void> Zeros(DataType dtype, const std::vector<int64_t>& shape) {
  const std::optional<core::DataType> known = core::DataTypeFromPaddle(static_cast<int64_t>(dtype));
  if (!known) core::Fail("{} is not a scull::DataType", static_cast<int>(dtype));
  const auto owner = std::make_shared<core::Tensor>(*known, core::Shape(shape));
  std::memset(owner->data(), 0, owner->type().bytes());
  return {owner, owner->data()};
}

}  // namespace

Tensor::Tensor(DataType dtype, std::vector<int64_t> shape) : dtype_(dtype), shape_(std::move(shape)) {
  data_ = Zeros(dtype, shape_);
  count_ = core::Shape(shape_).numel();
}

Tensor::Tensor(DataType dtype, std::vector<int64_t> shape, std::shared_ptr<void> data)
    : dtype_(dtype), shape_(std::move(shape)), count_(core::Shape(shape_).numel()), data_(std::move(data)) {}

void* Tensor::Checked(DataType wanted) const {
  const auto name = [](DataType dtype) { return core::NameOf(static_cast<core::DataType>(dtype)); };
  core::Require(wanted == dtype_, "the tensor holds {}, not {}; ask for its own type", name(dtype_), name(wanted));
  return data_.get();
}

}  // namespace scull
