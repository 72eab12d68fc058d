#include "framework/program/io/program_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"
#include "proto/framework.pb.h"

namespace scull::core {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

// It stops at damage, which the parser then reports.
// NOLINTNEXTLINE(misc-no-recursion): no message of the schema holds itself.
int64_t CountObjects(google::protobuf::io::CodedInputStream& in, const Descriptor& message) {
  int64_t count = 0;
  while (const uint32_t tag = in.ReadTag()) {
    const FieldDescriptor* field = message.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const bool is_delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (is_delimited && field != nullptr && field->message_type() != nullptr) {
      ++count;
      const auto outer = in.ReadLengthAndPushLimit();
      count += CountObjects(in, *field->message_type());
      in.PopLimit(outer);
    } else if (!Wire::SkipField(&in, tag)) {
      break;
    }
  }
  return count;
}

}  // namespace

void RequireProgramBytes(uint64_t bytes, const std::string& path) {
  if (bytes <= BytesOfLimit(Limit::kProgramMib)) return;
  Fail("{}: has {}, which for a program is past {}", Printable(path), FormatBytes(static_cast<double>(bytes)),
       DescribeLimit(Limit::kProgramMib));
}

void RequireProgramObjects(std::string_view bytes, bool is_binary, const std::string& path) {
  const int64_t limit = LimitOf(Limit::kObjects);
  if (std::ssize(bytes) / 2 <= limit) return;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  const int64_t count = is_binary
                            ? CountObjects(in, *proto::ProgramDesc::descriptor())
                            : std::ranges::count_if(bytes, [](char c) { return c == '{' || c == '<' || c == '['; });
  Require(count <= limit, "{}: has {} ops, variables, attributes and the like, past {}", Printable(path), count,
          DescribeLimit(Limit::kObjects));
}

}  // namespace scull::core
