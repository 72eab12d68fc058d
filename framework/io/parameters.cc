#include "framework/io/parameters.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "framework/io/file_kind.h"
#include "platform/error.h"
#include "platform/file.h"
#include "platform/text.h"
#include "proto/framework.pb.h"

namespace scull::core {
namespace {

constexpr const char* kMismatchRemedy = "use the parameters that were saved with this program";

// A file of tensors as Paddle saves them, back to back.
class RecordReader {
 public:
  explicit RecordReader(const std::string& path)
      : path_(path), file_(OpenForReading(path)), bytes_left_(std::filesystem::file_size(path)) {}

  // Errors name `name`.
  Tensor Read(const std::string& name, const VarDesc& declared) {
    try {
      Require(declared.dtype.has_value(), "it is {}, which is not supported", declared.unsupported);
      const TensorType type = ReadHeader();
      if (!Fits(type, declared)) {
        Fail("the file has {} but the program declares {}; {}", type.ToString(),
             TensorType{*declared.dtype, declared.shape}.ToString(), kMismatchRemedy);
      }
      RequireLeft(type.bytes());
      Tensor tensor;
      tensor.Reset(type);
      ReadBytes(tensor.data(), type.bytes());
      return tensor;
    } catch (const Error& error) {
      Fail("{}, variable {}: {}", Printable(path_), Quote(name), error.what());
    }
  }

  void RequireEnd() const {
    Require(bytes_left_ == 0, "{}: has {} bytes beyond the program's last parameter; {}", Printable(path_), bytes_left_,
            kMismatchRemedy);
  }

 private:
  static bool Fits(const TensorType& type, const VarDesc& declared) {
    if (type.dtype != declared.dtype) return false;
    // Releases disagree on whether a scalar is [] or [1].
    if (type.shape.rank() <= 1 && declared.shape.rank() <= 1 && type.shape.numel() == declared.shape.numel())
      return true;
    return std::ranges::equal(type.shape, declared.shape,
                              [](int64_t has, int64_t wants) { return wants < 0 || has == wants; });
  }

  TensorType ReadHeader() {
    if (ReadNumber<uint32_t>() != 0) FailNotATensor();
    std::vector<Lod::Level> levels;
    for (auto count = ReadNumber<uint64_t>(); count > 0; --count) {
      const auto bytes = ReadNumber<uint64_t>();
      if (bytes == 0 || bytes % sizeof(int64_t) != 0) FailNotATensor();
      RequireLeft(bytes);
      ReadBytes(levels.emplace_back(bytes / sizeof(int64_t)).data(), bytes);
    }
    if (ReadNumber<uint32_t>() != 0) FailNotATensor();
    proto::VarType::TensorDesc desc;
    if (!desc.ParseFromString(ReadString(ReadNumber<uint32_t>())) || !desc.has_data_type()) FailNotATensor();
    const std::optional<DataType> dtype = DataTypeFromPaddle(desc.data_type());
    if (!dtype) Fail("it is of type {}, which is not supported", proto::VarType::Type_Name(desc.data_type()));
    TensorType type{.dtype = *dtype, .lod = Lod(std::move(levels))};
    for (const int64_t dim : desc.dims()) type.shape.push_back(dim);
    type.RequireValid();
    return type;
  }

  [[noreturn]] void FailNotATensor() const {
    const std::string head = ReadFile(path_, 512);
    Fail("the file is {}, where a saved tensor should be; {}",
         LooksLikeParameters(head) ? "damaged" : DescribeContent(head), kMismatchRemedy);
  }

  void RequireLeft(uint64_t bytes) const {
    Require(bytes <= bytes_left_,
            "the file is truncated: {} more bytes are needed and {} are left; copy it again, or {}", bytes, bytes_left_,
            kMismatchRemedy);
  }

  void ReadBytes(void* out, size_t bytes) {
    RequireLeft(bytes);
    if (std::fread(out, 1, bytes, file_.get()) != bytes) Fail("the file cannot be read: {}", LastSystemError());
    bytes_left_ -= bytes;
  }

  template <typename T>
  T ReadNumber() {
    T value{};
    ReadBytes(&value, sizeof(value));
    return value;
  }

  std::string ReadString(uint64_t bytes) {
    RequireLeft(bytes);
    std::string text(bytes, '\0');
    ReadBytes(text.data(), bytes);
    return text;
  }

  std::string path_;
  FileHandle file_;
  uint64_t bytes_left_;
};

const VarDesc& Declaration(const Program& program, const std::string& name) {
  const auto block = std::ranges::find_if(program.blocks, [&](const Block& b) { return b.vars.contains(name); });
  return block->vars.at(name);
}

std::string FileOfVariable(const std::string& folder, const std::string& name) {
  const std::filesystem::path relative(name);
  const bool escapes = relative.is_absolute() || std::ranges::find(relative, "..") != relative.end();
  Require(!escapes && name.find('\0') == std::string::npos,
          "{}: the variable {} would be read from outside this folder; use a combined parameter file",
          Printable(folder), Quote(name));
  return (folder / relative).string();
}

}  // namespace

std::vector<std::string> StoredVariableNames(const Program& program) {
  std::set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.is_stored) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

void LoadParameters(const Program& program, const std::string& path, Scope& scope) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    for (const std::string& name : StoredVariableNames(program)) {
      const std::string file = FileOfVariable(path, name);
      Require(std::filesystem::exists(file, ignored), "{}: has no file for the parameter {}; {}", Printable(path),
              Quote(name), kMismatchRemedy);
      RecordReader reader(file);
      scope.Set(name, reader.Read(name, Declaration(program, name)).view());
      reader.RequireEnd();
    }
    return;
  }
  RecordReader reader(path);
  for (const std::string& name : StoredVariableNames(program)) {
    scope.Set(name, reader.Read(name, Declaration(program, name)).view());
  }
  reader.RequireEnd();
}

}  // namespace scull::core
