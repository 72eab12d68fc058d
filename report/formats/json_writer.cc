#include "report/formats/json_writer.h"

#include <fmt/core.h>

#include "platform/text.h"

namespace scull::core {
namespace {

void AppendQuoted(std::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      out += fmt::format("\\\\x{:02x}", byte);
    } else if (byte < 0x20 || byte == 0x7f) {
      out += fmt::format("\\u{:04x}", byte);
    } else {
      if (byte == '"' || byte == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out += '"';
}

}  // namespace

std::string MicrosecondsText(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string JsonString(std::string_view text) {
  std::string quoted;
  AppendQuoted(text, quoted);
  return quoted;
}

// Each member of the document, and each object in those members' arrays, gets a line.
void JsonWriter::Separate(bool opens_object) {
  if (needs_comma_) buffer_ += ',';
  if (opens_object && open_ == "{[") {
    buffer_ += "\n  ";
  } else if (needs_comma_) {
    buffer_ += open_ == "{" ? "\n " : " ";
  }
  needs_comma_ = true;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  buffer_ += ": ";
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::String(std::string_view text) {
  Separate();
  AppendQuoted(text, buffer_);
  return *this;
}

JsonWriter& JsonWriter::Int(int64_t value) { return Literal(std::to_string(value)); }
JsonWriter& JsonWriter::Count(uint64_t value) { return Literal(std::to_string(value)); }

JsonWriter& JsonWriter::Literal(std::string_view text) {
  Separate();
  buffer_ += text;
  return *this;
}

JsonWriter& JsonWriter::Open(char bracket) {
  Separate(bracket == '{');
  buffer_ += bracket;
  open_ += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Close(char bracket) {
  constexpr size_t kFlushBytes = 64 << 10;
  buffer_ += bracket;
  open_.pop_back();
  needs_comma_ = true;
  if (open_.empty()) buffer_ += '\n';
  if (open_.empty() || buffer_.size() > kFlushBytes) {
    sink_(buffer_);
    buffer_.clear();
  }
  return *this;
}

}  // namespace scull::core
