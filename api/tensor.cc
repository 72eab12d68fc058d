#include "scull/tensor.h"

#include <cstring>

#include "framework/core/tensor.h"
#include "platform/error.h"

namespace scull {
namespace {

constexpr bool Same(DataType ours, core::DataType inner) { return static_cast<int>(ours) == static_cast<int>(inner); }

// Each is cast to the other.
static_assert(Same(DataType::kBool, core::DataType::kBool) && Same(DataType::kInt16, core::DataType::kInt16) &&
              Same(DataType::kInt32, core::DataType::kInt32) && Same(DataType::kInt64, core::DataType::kInt64) &&
              Same(DataType::kFloat16, core::DataType::kFloat16) &&
              Same(DataType::kFloat32, core::DataType::kFloat32) &&
              Same(DataType::kFloat64, core::DataType::kFloat64) && Same(DataType::kUint8, core::DataType::kUint8) &&
              Same(DataType::kInt8, core::DataType::kInt8) && Same(DataType::kComplex64, core::DataType::kComplex64) &&
              Same(DataType::kComplex128, core::DataType::kComplex128));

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

void Tensor::set_lod(std::vector<std::vector<int64_t>> lod) {
  core::TensorType{.shape = core::Shape(shape_), .lod = core::Lod(lod)}.RequireValid();
  lod_ = std::move(lod);
}

void* Tensor::Checked(DataType wanted) const {
  const auto name = [](DataType dtype) { return core::NameOf(static_cast<core::DataType>(dtype)); };
  core::Require(wanted == dtype_, "the tensor holds {}, not {}; ask for its own type", name(dtype_), name(wanted));
  return data_.get();
}

}  // namespace scull
