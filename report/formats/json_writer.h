// Streams one JSON document. Any bytes make a valid string: those that are not UTF-8 are spelled \xNN.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "platform/function_ref.h"

namespace scull::core {

using TextSink = FunctionRef<void(std::string_view)>;

// Exactly, to the nanosecond.
std::string MicrosecondsText(uint64_t nanoseconds);

// With its quotes.
std::string JsonString(std::string_view text);

class JsonWriter {
 public:
  explicit JsonWriter(TextSink sink) : sink_(sink) {}

  JsonWriter& Key(std::string_view key);
  JsonWriter& BeginObject() { return Open('{'); }
  JsonWriter& EndObject() { return Close('}'); }
  JsonWriter& BeginArray() { return Open('['); }
  JsonWriter& EndArray() { return Close(']'); }
  JsonWriter& String(std::string_view text);
  JsonWriter& Int(int64_t value);
  JsonWriter& Count(uint64_t value);
  JsonWriter& Microseconds(uint64_t nanoseconds) { return Literal(MicrosecondsText(nanoseconds)); }
  JsonWriter& Bool(bool value) { return Literal(value ? "true" : "false"); }
  JsonWriter& Null() { return Literal("null"); }
  // The caller answers for its being JSON.
  JsonWriter& Literal(std::string_view text);

 private:
  JsonWriter& Open(char bracket);
  JsonWriter& Close(char bracket);
  void Separate(bool opens_object = false);

  TextSink sink_;
  std::string buffer_;
  std::string open_;  // The brackets that are open.
  bool needs_comma_ = false;
};

}  // namespace scull::core
