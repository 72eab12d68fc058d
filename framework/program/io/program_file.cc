#include "framework/program/io/program_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <cctype>
#include <filesystem>

#include "framework/program/io/file_kind.h"
#include "framework/program/io/pir/translate.h"
#include "framework/program/io/program_from_proto.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {
namespace {

// The first block's tag and length, then its index, 0.
bool LooksBinary(std::string_view head) {
  if (!head.starts_with('\x0a')) return false;
  size_t at = 1;
  while (at < head.size() && (head[at] & 0x80) != 0) ++at;
  return at < head.size() && head.substr(at + 1).starts_with(std::string_view("\x08\x00", 2));
}

bool LooksTextual(std::string_view head) {
  const auto skip_to = [&](size_t at) { head.remove_prefix(std::min(at, head.size())); };
  head = WithoutByteOrderMark(head);
  for (skip_to(head.find_first_not_of(" \t\r\n")); head.starts_with('#'); skip_to(head.find_first_not_of(" \t\r\n"))) {
    skip_to(head.find('\n'));
  }
  const size_t word = std::min(head.find_first_of(" \t\r\n:{"), head.size());
  if (head.substr(0, word) != "blocks" && head.substr(0, word) != "version") return false;
  skip_to(head.find_first_not_of(" \t\r\n:", word));
  return head.starts_with('{');
}

// Paddle 3 renamed these and kept their numbers, so only the text format can tell.
std::string WithPaddle2Names(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kRenames = {{"DENSE_TENSOR", "LOD_TENSOR"},
                                                                        {"DENSE_TENSOR_ARRAY", "LOD_TENSOR_ARRAY"},
                                                                        {"dense_tensor", "lod_tensor"},
                                                                        {"legacy_lod_level", "lod_level"}};
  const auto in_word = [&](size_t at) {
    return std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_';
  };
  std::string out;
  while (!text.empty()) {
    size_t end = 1;
    if (text[0] == '"' || text[0] == '\'') {
      while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
      ++end;
    } else if (text[0] == '#') {
      end = text.find('\n');
    } else if (in_word(0)) {
      while (end < text.size() && in_word(end)) ++end;
    }
    const std::string_view token = text.substr(0, end);
    const auto renamed = kRenames.find(token);
    out += renamed == kRenames.end() ? token : renamed->second;
    text.remove_prefix(token.size());
  }
  return out;
}

class FirstSyntaxError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, Printable(message));
  }

  std::string text;
};

}  // namespace

void ParseProto(std::string_view bytes, const std::string& path, proto::ProgramDesc& desc) {
  RequireProgramBytes(bytes.size(), path);
  if (LooksLikeProgram(bytes) || LooksLikeJsonProgram(bytes)) RequireProgramObjects(bytes, LooksBinary(bytes), path);
  if (LooksLikeJsonProgram(bytes)) return pir::Translate(WithoutByteOrderMark(bytes), path, desc);
  if (LooksBinary(bytes)) {
    Require(desc.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
            "{}: starts as a Paddle program but is truncated or damaged ({} bytes); copy or export it again",
            Printable(path), bytes.size());
    return;
  }
  if (!LooksTextual(bytes)) {
    Fail(
        "{}: is {}, not a Paddle program that scull reads; name a .pdmodel, .json, __model__ or .pbtxt file, or its "
        "folder",
        Printable(path), DescribeContent(bytes));
  }
  FirstSyntaxError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  if (!parser.ParseFromString(WithPaddle2Names(WithoutByteOrderMark(bytes)), &desc)) {
    Fail("{}, {} Correct the text there, or copy the file again if it is truncated", Printable(path), error.text);
  }
}

bool LooksLikeProgram(std::string_view head) { return LooksBinary(head) || LooksTextual(head); }

Program ParseProgram(std::string_view bytes, const std::string& path) {
  google::protobuf::Arena arena;  // Allocating the messages one by one is a tenth of a small model's start.
  proto::ProgramDesc& desc = *proto::ProgramDesc::default_instance().New(&arena);
  ParseProto(bytes, path, desc);
  Program program = ProgramFromProto(desc, path);
  program.is_pir = LooksLikeJsonProgram(bytes);
  return program;
}

std::string ReadProgramFile(const std::string& path) {
  std::error_code error;
  if (const uint64_t bytes = std::filesystem::file_size(path, error); !error) RequireProgramBytes(bytes, path);
  return ReadFile(path);
}

Program ReadProgram(const std::string& path) { return ParseProgram(ReadProgramFile(path), path); }

std::string ProgramFileAsText(const std::string& path) {
  proto::ProgramDesc desc;
  ParseProto(ReadProgramFile(path), path, desc);
  std::string text;
  Require(google::protobuf::TextFormat::PrintToString(desc, &text), "{}: is too large to print; use --format=text",
          Printable(path));
  return text;
}

}  // namespace scull::core
