#include "framework/program/io/tensor_record.h"

#include "framework/program/io/file_kind.h"
#include "platform/error.h"
#include "proto/framework.pb.h"

namespace scull::core {
namespace {

[[noreturn]] void FailNotATensor(const FileReader& file) {
  const std::string head = file.source().Head(kHeadBytes);
  Fail("the file is {}, where a saved tensor should be; use the parameters that were saved with this program",
       LooksLikeParameters(head) ? "damaged" : DescribeContent(head));
}

Lod ReadLod(FileReader& file) {
  std::vector<Lod::Level> levels;
  for (auto count = file.ReadNumber<uint64_t>(); count > 0; --count) {
    const auto bytes = file.ReadNumber<uint64_t>();
    if (bytes == 0 || bytes % sizeof(int64_t) != 0) FailNotATensor(file);
    file.RequireLeft(bytes);
    file.Read(levels.emplace_back(bytes / sizeof(int64_t)).data(), bytes);
  }
  return Lod(std::move(levels));
}

}  // namespace

TensorType ReadRecordHeader(FileReader& file) {
  if (file.bytes_left() == 0 || file.ReadNumber<uint32_t>() != 0) FailNotATensor(file);
  TensorType type{.lod = ReadLod(file)};
  if (file.ReadNumber<uint32_t>() != 0) FailNotATensor(file);
  proto::VarType::TensorDesc desc;
  if (!desc.ParseFromString(file.ReadString(file.ReadNumber<uint32_t>())) || !desc.has_data_type()) {
    FailNotATensor(file);
  }
  const std::optional<DataType> dtype = DataTypeFromPaddle(desc.data_type());
  if (!dtype) Fail("it is of type {}, which is not supported", proto::VarType::Type_Name(desc.data_type()));
  type.dtype = *dtype;
  for (const int64_t dim : desc.dims()) type.shape.push_back(dim);
  type.RequireValid();
  return type;
}

void WriteRecord(const TensorView& tensor, AtomicFile& file) {
  const TensorType& type = tensor.type;
  std::string head = BytesOf<uint32_t>(0) + BytesOf<uint64_t>(type.lod.levels().size());
  for (const Lod::Level& level : type.lod.levels()) {
    head += BytesOf<uint64_t>(level.size() * sizeof(int64_t));
    for (const int64_t offset : level) head += BytesOf(offset);
  }
  proto::VarType::TensorDesc desc;
  desc.set_data_type(static_cast<proto::VarType::Type>(type.dtype));
  for (const int64_t dim : type.shape) desc.add_dims(dim);
  file.Write(head + BytesOf<uint32_t>(0) + BytesOf<uint32_t>(desc.ByteSizeLong()) + desc.SerializeAsString());
  if (type.bytes() > 0) file.Write({static_cast<const char*>(tensor.data), type.bytes()});
}

size_t CountRecords(const FileSource& source) {
  FileReader file(source);
  size_t count = 0;
  try {
    for (; file.bytes_left() > 0; ++count) file.Skip(ReadRecordHeader(file).bytes());
  } catch (const Error&) {
    // Whoever reads the records will say what is wrong, and where.
  }
  return count;
}

}  // namespace scull::core
