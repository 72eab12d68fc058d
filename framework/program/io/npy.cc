#include "framework/program/io/numpy_files.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "framework/program/io/file_kind.h"
#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kLongestHeader = 1 << 16;

[[noreturn]] void FailBadHeader() { Fail("its .npy header is damaged; save it again with numpy"); }

// What follows a key of the header, which is a Python dict.
std::string_view After(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  const size_t value = at == std::string_view::npos ? at : header.find_first_not_of("'\": ", at + key.size());
  if (value == std::string_view::npos) FailBadHeader();
  return header.substr(value);
}

Shape ParseShape(std::string_view tuple) {
  const size_t close = tuple.find(')');
  if (!tuple.starts_with('(') || close == std::string_view::npos) FailBadHeader();
  Shape shape;
  for (const std::string& part : Split(tuple.substr(1, close - 1), ',')) {
    const size_t digits = part.find_first_not_of(' ');
    if (digits == std::string::npos) continue;
    int64_t dim = 0;
    if (std::from_chars(part.data() + digits, part.data() + part.size(), dim).ec != std::errc()) FailBadHeader();
    shape.push_back(dim);
  }
  return shape;
}

}  // namespace

void PutInPlainOrder(const TensorType& type, ArrayOrder order, void* data) {
  const size_t size = SizeOf(type.dtype);
  char* const out = static_cast<char*>(data);
  if (order.is_big_endian) {
    const size_t part = SizeOf(PartOf(type.dtype));
    for (size_t at = 0; at < type.bytes(); at += part) std::reverse(out + at, out + at + part);
  }
  if (!order.is_fortran) return;
  const Tensor source(TensorView{type, data});
  const Shape& shape = type.shape;
  const Shape strides = type.Strides();
  for (int64_t from = 0; from < shape.numel(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (int axis = 0; axis < shape.rank(); rest /= shape[axis++]) to += rest % shape[axis] * strides[axis];
    std::memcpy(out + to * size, source.data<char>() + from * size, size);
  }
}

Tensor ParseNpy(uint64_t size, FunctionRef<void(void*, size_t)> read) {
  const auto require_left = [&](uint64_t bytes) {
    Require(bytes <= size, "it is truncated: {} more bytes are needed and {} are left; save or copy it again", bytes,
            size);
  };
  const auto take = [&](void* out, size_t bytes) {
    require_left(bytes);
    read(out, bytes);
    size -= bytes;
  };
  std::string start(std::min<uint64_t>(size, kMagic.size() + 2), '\0');
  take(start.data(), start.size());
  if (!start.starts_with(kMagic) || start.size() < kMagic.size() + 2) {
    Fail("it is {}, not a .npy array; save it with numpy.save", DescribeContent(start));
  }
  uint32_t header_size = 0;
  take(&header_size, start[kMagic.size()] == 1 ? 2 : 4);
  if (header_size > kLongestHeader) FailBadHeader();
  std::string header(header_size, '\0');
  take(header.data(), header.size());

  std::string_view descr = After(header, "descr");
  descr = descr.substr(0, descr.find_first_of("'\""));
  const std::optional<DataType> dtype = descr.empty() ? std::nullopt : DataTypeFromNumpy(descr.substr(1));
  if (!dtype) Fail("its dtype {} is not supported; convert it with astype, to float32 or int64", Quote(descr));
  const TensorType type{*dtype, ParseShape(After(header, "shape"))};
  type.RequireValid();
  require_left(type.bytes());
  Tensor tensor(type.dtype, type.shape);
  take(tensor.data(), type.bytes());
  const bool is_fortran = After(header, "fortran_order").starts_with("True");
  PutInPlainOrder(type, {.is_big_endian = descr.starts_with('>'), .is_fortran = is_fortran}, tensor.data());
  return tensor;
}

Tensor ReadNpy(const std::string& path) {
  const FileHandle file = OpenForReading(path);
  try {
    return ParseNpy(std::filesystem::file_size(path), [&](void* out, size_t bytes) {
      if (std::fread(out, 1, bytes, file.get()) != bytes) Fail("it cannot be read: {}", LastSystemError());
    });
  } catch (const Error& error) {
    Fail("{}: {}", Printable(path), error.what());
  }
}

std::string NpyHeader(const TensorType& type) {
  std::string dims;
  for (const int64_t dim : type.shape) dims += fmt::format("{}, ", dim);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   SizeOf(type.dtype) == 1 ? '|' : '<', NumpyCodeOf(type.dtype), dims);
  constexpr int64_t kPrefixBytes = 10;
  header.resize(RoundUp(kPrefixBytes + std::ssize(header) + 1, 64) - kPrefixBytes - 1, ' ');
  header += '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(header.size() & 0xff),
                                        static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_size + header;
}

}  // namespace scull::core
