#include "report/import/trace_events.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <charconv>
#include <cmath>

#include "platform/text.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

namespace json = simdjson::ondemand;

constexpr const char* kSpace = " \t\r\n";

// A number as it is spelled, or a string without its quotes.
std::string TextOf(json::value value) {
  const json::json_type type = value.type();
  if (type == json::json_type::string) return std::string(value.get_string().value());
  if (type != json::json_type::number) return "";
  const std::string_view token = value.raw_json_token();
  return std::string(token.substr(0, token.find_first_of(kSpace)));
}

// A double would lose the nanoseconds of a time since 1970.
std::optional<int64_t> Scaled(json::value value, long double factor) {
  const std::string text = TextOf(value);
  long double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return 2 * std::abs(number * factor) < kLatestTraceNs ? std::optional(std::llround(number * factor)) : std::nullopt;
}

void ReadArguments(json::object arguments, TraceEvent& event) {
  for (json::field field : arguments) {
    const std::string_view key = field.unescaped_key();
    if (key == "name") event.label = TextOf(field.value());
    if (key == "start_time") event.exact_start_ns = Scaled(field.value(), 1000);
    if (key == "correlation" || key == "correlation id") event.correlation = Scaled(field.value(), 1);
    if (key == "device") event.device = Scaled(field.value(), 1);
    if (key == "stream") event.stream = Scaled(field.value(), 1);
    if (key == "bytes") event.bytes = Scaled(field.value(), 1);
  }
}

// `text` must be followed by padding.
std::optional<TraceEvent> Parse(json::parser& parser, std::string_view text) try {
  TraceEvent event;
  json::document document = parser.iterate(text.data(), text.size(), text.size() + simdjson::SIMDJSON_PADDING);
  for (json::field field : document.get_object()) {
    const std::string_view key = field.unescaped_key();
    if (key == "ph") event.phase = TextOf(field.value());
    if (key == "name") event.name = TextOf(field.value());
    if (key == "cat") event.category = TextOf(field.value());
    if (key == "pid") event.pid = TextOf(field.value());
    if (key == "tid") event.tid = TextOf(field.value());
    if (key == "ts") event.start_ns = Scaled(field.value(), 1000);
    if (key == "dur") event.length_ns = Scaled(field.value(), 1000);
    if (key == "args" && field.value().type() == json::json_type::object)
      ReadArguments(field.value().get_object(), event);
  }
  return event;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

// Spells bytes that are not UTF-8 as our own JSON does.
std::optional<TraceEvent> ParseWithStrayBytes(json::parser& parser, std::string_view text) {
  std::string valid;
  for (size_t length = 0; !text.empty(); text.remove_prefix(std::max<size_t>(length, 1))) {
    length = Utf8Length(text);
    valid +=
        length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\\\x{:02x}", static_cast<uint8_t>(text[0]));
  }
  const size_t size = valid.size();
  valid.append(simdjson::SIMDJSON_PADDING, ' ');
  return Parse(parser, {valid.data(), size});
}

// Just past the string that opens at `at`. One with a stray quote in it ends with its line.
size_t StringEnd(std::string_view text, size_t at) {
  for (++at; at < text.size() && text[at] != '"' && text[at] != '\n';) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// Just past the object or array that opens at `at`, or npos if it never closes.
size_t BracketEnd(std::string_view text, size_t at) {
  for (int64_t depth = 0; at < text.size();) {
    const char next = text[at];
    at = next == '"' ? StringEnd(text, at) : at + 1;
    if (next == '{' || next == '[') ++depth;
    if ((next == '}' || next == ']') && --depth == 0) return at;
  }
  return std::string::npos;
}

// Where the array of events opens, or npos.
size_t FindEvents(std::string_view text) {
  size_t at = text.find_first_not_of(kSpace, text.size() - WithoutByteOrderMark(text).size());
  if (at == std::string::npos || text[at] == '[') return at;
  if (text[at++] != '{') return std::string::npos;
  while ((at = text.find_first_of("\"{[", at)) != std::string::npos) {
    const size_t end = text[at] == '"' ? StringEnd(text, at) : BracketEnd(text, at);
    const size_t value = end == std::string::npos ? end : text.find_first_not_of(" \t\r\n:", end);
    if (value != std::string::npos && text[value] == '[' && text.substr(at, end - at) == "\"traceEvents\"")
      return value;
    at = end;
  }
  return at;
}

}  // namespace

TraceScan ForEachTraceEvent(std::string& json, FunctionRef<void(TraceEvent&)> visit) {
  const size_t size = json.size();
  json.append(simdjson::SIMDJSON_PADDING, ' ');
  const std::string_view text(json.data(), size);
  size_t at = FindEvents(text);
  if (at == std::string::npos) return {};
  // A bare array may be anything, and by the format's rules need not be closed.
  const bool is_bare = text.find('{') > at;
  TraceScan scan{.is_trace = !is_bare};
  json::parser parser;
  for (++at; (at = text.find_first_not_of(" \t\r\n,", at)) != std::string::npos && text[at] == '{';) {
    const size_t end = BracketEnd(text, at);
    if (end == std::string::npos) return scan;
    std::optional<TraceEvent> event = Parse(parser, text.substr(at, end - at));
    if (!event) event = ParseWithStrayBytes(parser, text.substr(at, end - at));
    scan.is_trace |= event && !event->phase.empty();
    scan.unreadable += event ? 0 : 1;
    if (event) visit(*event);
    at = end;
  }
  scan.complete = at == std::string::npos ? is_bare : text[at] == ']';
  return scan;
}

}  // namespace scull::core
