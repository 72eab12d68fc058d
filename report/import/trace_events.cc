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

constexpr size_t kMostOperands = 64;
constexpr size_t kMostAxes = 16;

// Visits the first `most` elements, if it is an array.
void ForEachElement(json::value value, size_t most, FunctionRef<void(size_t, json::value)> visit) {
  if (value.type() != json::json_type::array) return;
  size_t index = 0;
  for (json::value element : value.get_array()) {
    if (index < most) visit(index++, element);
  }
}

// Empty for anything but a list of numbers, such as a list of shapes.
std::vector<int64_t> SizesOf(json::value value) {
  std::vector<int64_t> sizes;
  ForEachElement(value, kMostAxes, [&](size_t /*axis*/, json::value element) {
    if (const std::optional<int64_t> size = Scaled(element, 1)) sizes.push_back(*size);
  });
  return sizes;
}

// ONNX Runtime's: [{"float": [1, 3]}, ...].
void ReadTypedShapes(json::value value, std::vector<TraceTensor>& tensors) {
  ForEachElement(value, kMostOperands, [&](size_t /*index*/, json::value element) {
    if (element.type() != json::json_type::object) return;
    TraceTensor& tensor = tensors.emplace_back();
    for (json::field field : element.get_object()) {
      tensor.dtype = std::string_view(field.unescaped_key());
      tensor.shape = SizesOf(field.value());
    }
  });
}

// Paddle's: {"X": [[1, 3]], ...}.
void ReadShapesBySlot(json::value value, std::vector<TraceTensor>& tensors) {
  if (value.type() != json::json_type::object) return;
  for (json::field field : value.get_object()) {
    ForEachElement(field.value(), kMostOperands - tensors.size(), [&](size_t /*index*/, json::value element) {
      tensors.push_back({"", SizesOf(element)});
    });
  }
}

void ReadOperands(std::string_view key, json::value value, TraceEvent& event) {
  const auto input = [&](size_t index) -> TraceTensor& {
    if (index >= event.inputs.size()) event.inputs.resize(index + 1);
    return event.inputs[index];
  };
  if (key == "Input Dims" || key == "Input dims")
    ForEachElement(value, kMostOperands, [&](size_t index, json::value each) { input(index).shape = SizesOf(each); });
  if (key == "Input type")
    ForEachElement(value, kMostOperands, [&](size_t index, json::value each) { input(index).dtype = TextOf(each); });
  if (key == "Concrete Inputs") {
    ForEachElement(value, kMostOperands,
                   [&](size_t /*index*/, json::value each) { event.input_values.push_back(TextOf(each)); });
  }
  if (key == "input_type_shape") ReadTypedShapes(value, event.inputs);
  if (key == "output_type_shape") ReadTypedShapes(value, event.outputs);
  if (key == "input_shapes" && event.inputs.empty()) ReadShapesBySlot(value, event.inputs);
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
    if (key == "flops") event.flops = Scaled(field.value(), 1);
    if (key == "op" || key == "op_name") event.op_type = TextOf(field.value());
    if (key == "provider") event.provider = TextOf(field.value());
    if (key == "parent_name") event.launcher = TextOf(field.value());
    if (key == "node_index" || key == "graph_index") event.node_index = Scaled(field.value(), 1);
    if (key == "Sequence number") event.sequence = Scaled(field.value(), 1);
    if (key == "Fwd thread id") event.is_backward = Scaled(field.value(), 1) > 0;
    event.has_external_id |= key == "External id";
    ReadOperands(key, field.value(), event);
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
