#include "python/bindings/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "platform/error.h"

namespace scull::python {
namespace {

using core::DataType;

// The struct module's codes, without a prefix, which would mean another byte order or no alignment.
std::optional<DataType> DataTypeOf(const Py_buffer& buffer) {
  const std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  if (format == "Zf" || format == "Zd") return format == "Zf" ? DataType::kComplex64 : DataType::kComplex128;
  if (format.size() != 1) return std::nullopt;
  const auto is_in = [&](std::string_view codes) { return codes.find(format[0]) != std::string_view::npos; };
  const char kind = is_in("efd") ? 'f' : is_in("bhilq") ? 'i' : is_in("B") ? 'u' : is_in("?") ? 'b' : '-';
  const std::array code = {kind, static_cast<char>('0' + buffer.itemsize)};
  return core::DataTypeFromNumpy({code.data(), code.size()});
}

// A subclass may mean more than its buffer says, as a masked array does.
bool IsPlainArray(nb::handle value) {
  // Set under the GIL. A static's own guard could deadlock, since an import may let the GIL go.
  static PyObject* ndarray = nullptr;
  if (ndarray == nullptr) ndarray = nb::getattr(nb::module_::import_("numpy"), "ndarray").release().ptr();
  return value.type().is(ndarray);
}

nb::dlpack::dtype DlpackTypeOf(DataType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = core::IsFloat(dtype)        ? Code::Float
                    : core::IsComplex(dtype)    ? Code::Complex
                    : dtype == DataType::kBool  ? Code::Bool
                    : dtype == DataType::kUint8 ? Code::UInt
                                                : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * core::SizeOf(dtype)), 1};
}

nb::object DenseToNumpy(core::Tensor tensor, bool with_lod) {
  auto* const kept = new core::Tensor(std::move(tensor));
  const nb::capsule owner(kept, [](void* owned) noexcept { delete static_cast<core::Tensor*>(owned); });
  std::array<size_t, core::kMaxRank> sizes{};
  std::ranges::copy(kept->shape(), sizes.begin());
  nb::object array = nb::cast(nb::ndarray<nb::numpy>(kept->data(), kept->shape().rank(), sizes.data(), owner, nullptr,
                                                     DlpackTypeOf(kept->dtype())),
                              nb::rv_policy::reference);
  return with_lod ? nb::make_tuple(array, kept->type().lod.levels()) : array;
}

}  // namespace

void BorrowedArray::Release() {
  if (buffer_.obj != nullptr) PyBuffer_Release(&buffer_);
}

std::optional<core::TensorView> BorrowedArray::TryBorrow(nb::handle array) {
  Release();
  if (!IsPlainArray(array)) return std::nullopt;
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<DataType> dtype = DataTypeOf(buffer_);
  const bool is_aligned = dtype && reinterpret_cast<uintptr_t>(buffer_.buf) % SizeOf(PartOf(*dtype)) == 0;
  if (!is_aligned || buffer_.ndim > core::kMaxRank) return std::nullopt;
  core::TensorView view{{.dtype = *dtype}, buffer_.buf};
  for (int axis = 0; axis < buffer_.ndim; ++axis) view.type.shape.push_back(buffer_.shape[axis]);
  return view;
}

core::TensorView BorrowedArray::BorrowSequences(nb::handle sequences) {
  const nb::object rows = sequences[0];
  std::optional<core::TensorView> view = TryBorrow(rows);
  if (!view) {
    core::Fail("it is an array of {} with {} dimensions, which a tensor cannot hold; convert it with astype or reshape",
               nb::cast<std::string>(rows.attr("dtype").attr("name")), nb::cast<int>(rows.attr("ndim")));
  }
  std::vector<core::Lod::Level> levels;
  core::Require(nb::try_cast(sequences[1], levels),
                "its LoD is not lists of whole numbers; give the offsets as integers");
  view->type.lod = core::Lod(std::move(levels));
  view->type.RequireValid();
  return *view;
}

nb::object ToNumpy(core::Tensor tensor, bool with_lod) {
  if (tensor.type().form != core::Form::kArray) return DenseToNumpy(std::move(tensor), with_lod);
  nb::list elements;
  for (int64_t index = 0; index < tensor.type().array.size(); ++index) {
    const std::shared_ptr<const core::Tensor> element = tensor.type().array.at(index);
    elements.append(
        DenseToNumpy(element ? core::Tensor(element->view()) : core::Tensor(tensor.dtype(), {0}), with_lod));
  }
  return elements;
}

}  // namespace scull::python
