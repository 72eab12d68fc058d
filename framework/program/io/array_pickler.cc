#include "framework/program/io/array_pickler.h"

namespace scull::core {
namespace {

using namespace std::string_literals;

constexpr std::string_view kStart = "\x80\x04}";

std::string PickledText(std::string_view text) { return "X" + BytesOf<uint32_t>(text.size()) + std::string(text); }

}  // namespace

ArrayPickler::ArrayPickler(const std::string& path) : file_(path) { file_.Write(kStart); }

std::string ArrayPickler::StartWith(std::string_view name) { return std::string(kStart) + PickledText(name); }

// _reconstruct(ndarray, (0,), b"b"), with the state (1, shape, dtype, False, data).
void ArrayPickler::Add(const std::string& name, const TensorView& array) {
  const TensorType& type = array.type;
  std::string head = PickledText(name) + "cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85"s;
  head += "C\1b\x87R(K\1(";
  for (const int64_t dim : type.shape) head += "\x8a\x08" + BytesOf(dim);
  head += "tcnumpy\ndtype\n" + PickledText(NumpyCodeOf(type.dtype)) + "\x89\x88\x87R";
  head += "(K\3" + PickledText(SizeOf(type.dtype) == 1 ? "|" : "<") + "NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"s;
  file_.Write(head + "\x89\x8e" + BytesOf<uint64_t>(type.bytes()));
  if (type.bytes() > 0) file_.Write({static_cast<const char*>(array.data), type.bytes()});
  file_.Write("tbs");
}

void ArrayPickler::Finish() {
  file_.Write(".");
  file_.Sync();
}

}  // namespace scull::core
