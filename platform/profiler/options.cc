#include "platform/profiler/options.h"

#include <array>
#include <span>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

constexpr std::array kStates = {"CPU", "GPU", "All"};
constexpr std::array kTracerOptions = {"Default", "OpDetail", "AllOpDetail"};
constexpr std::array kSortKeys = {"default", "calls", "total", "max", "min", "ave", "cpu", "gpu"};

size_t IndexOf(std::string_view what, std::string_view text, std::span<const char* const> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (text == choices[i]) return i;
  }
  Fail("{} is not a {}; use one of {}", Quote(text), what, Join({choices.begin(), choices.end()}, ", "));
}

}  // namespace

State ParseState(std::string_view text) { return static_cast<State>(IndexOf("profiler state", text, kStates)); }

TracerOption ParseTracerOption(std::string_view text) {
  return static_cast<TracerOption>(IndexOf("tracer_option", text, kTracerOptions));
}

SortKey ParseSortKey(std::string_view text) {
  return text.empty() ? SortKey::kFirstEnd : static_cast<SortKey>(IndexOf("sorted_key", text, kSortKeys));
}

const char* Spelling(State state) { return kStates[static_cast<size_t>(state)]; }
const char* Spelling(TracerOption option) { return kTracerOptions[static_cast<size_t>(option)]; }
const char* Spelling(SortKey key) { return kSortKeys[static_cast<size_t>(key)]; }

}  // namespace scull::core::profiler
