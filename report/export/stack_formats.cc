#include "report/export/stack_formats.h"

#include <fmt/core.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "platform/error.h"
#include "platform/text.h"
#include "proto/pprof.pb.h"
#include "report/analysis/stacks.h"

namespace scull::core {
namespace {

std::vector<Frame> FramesOf(const Analysis& analysis, const TextLayout& layout) {
  StackCollector stacks(analysis, layout.is_wide ? FusedNames() : layout.fused);
  for (const ProfileFile& file : analysis.files) file.timeline().Replay(*stacks.Add(file.timeline()));
  std::vector<Frame> frames = stacks.Finish();
  Require(frames[0].total_ns > 0, "the profile has no time to export{}",
          analysis.events.state == profiler::State::kGpu
              ? ": its state is GPU, and nothing ran on one. Record with the state All"
              : "; record one in which something runs");
  for (Frame& frame : frames) frame.name = frame.name.empty() ? "(no name)" : Printable(frame.name);
  return frames;
}

// The format has no escapes. A ";" would end the frame, and readers take a number after a space for a second count.
std::string FoldedName(std::string name) {
  std::ranges::replace(name, ';', ':');
  const size_t last = name.find_last_not_of("0123456789. ");
  std::replace(name.begin() + static_cast<int64_t>(last + 1), name.end(), ' ', '_');
  if (name.starts_with('#') || name.starts_with(' ')) name.insert(0, "_");  // Neither a comment nor padding.
  return name;
}

}  // namespace

void WriteFoldedStacks(const Analysis& analysis, const TextLayout& layout, TextSink sink) {
  const std::vector<Frame> frames = FramesOf(analysis, layout);
  std::vector<std::string> paths(frames.size());
  std::map<std::string, int64_t> lines;
  for (size_t index = 1; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    paths[index] = (frame.parent > 0 ? paths[frame.parent] + ";" : "") + FoldedName(frame.name);
    if (frame.self_ns > 0) lines[paths[index]] += frame.self_ns;
  }
  for (const auto& [path, ns] : lines) sink(fmt::format("{} {}\n", path, ns));
}

void WritePprof(const Analysis& analysis, const TextLayout& layout, TextSink sink) {
  const std::vector<Frame> frames = FramesOf(analysis, layout);
  proto::Pprof profile;
  std::map<std::string, int> texts;
  const auto text = [&](const std::string& value) {
    const auto [entry, is_new] = texts.try_emplace(value, profile.string_table_size());
    if (is_new) profile.add_string_table(value);
    return entry->second;
  };
  text("");
  for (const auto& [type, unit] : {std::pair("calls", "count"), {"time", "nanoseconds"}}) {
    proto::Pprof::ValueType& added = *profile.add_sample_type();
    added.set_type(text(type));
    added.set_unit(text(unit));
  }
  profile.set_default_sample_type(text("time"));
  profile.set_time_nanos(analysis.recording().start_unix_ns());
  profile.set_duration_nanos(static_cast<int64_t>(analysis.files.front().timeline().totals().time_ns()));
  proto::Pprof::Mapping& mapping = *profile.add_mapping();
  mapping.set_id(1);
  mapping.set_filename(text("scull"));
  mapping.set_has_functions(true);

  // A name has one function and one location, with the same id.
  std::map<std::string, uint64_t> ids;
  for (const Frame& frame : std::span(frames).subspan(1)) {
    const auto [entry, is_new] = ids.try_emplace(frame.name, ids.size() + 1);
    if (is_new) {
      proto::Pprof::Function& function = *profile.add_function();
      function.set_id(entry->second);
      function.set_name(text(frame.name));
      proto::Pprof::Location& location = *profile.add_location();
      location.set_id(entry->second);
      location.set_mapping_id(mapping.id());
      location.add_line()->set_function_id(entry->second);
    }
    if (frame.calls == 0 && frame.self_ns == 0) continue;
    proto::Pprof::Sample& sample = *profile.add_sample();
    sample.add_value(static_cast<int64_t>(frame.calls));
    sample.add_value(frame.self_ns);
    for (const Frame* level = &frame; level->parent >= 0; level = &frames[level->parent])
      sample.add_location_id(ids[level->name]);
  }

  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::GzipOutputStream zipped(&stream);
  Require(profile.SerializeToZeroCopyStream(&zipped) && zipped.Close(),
          "the stacks are too many for pprof's format; choose a model with --model");
  sink(bytes);
}

}  // namespace scull::core
