#include "platform/profiler/timeline.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "platform/error.h"
#include "platform/profiler/plan_sizes.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

// Has a position of its own, so that threads and forks can read one open file at once.
class Cursor {
 public:
  Cursor(std::FILE* file, uint64_t position) : descriptor_(fileno(file)), position_(static_cast<off_t>(position)) {}

  uint64_t position() const { return position_; }

  uint64_t FileBytes() const {
    struct stat status {};
    return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
  }

  // Returns how many there were.
  size_t Read(void* to, size_t bytes) {
    size_t done = 0;
    while (done < bytes) {
      const ssize_t got = pread(descriptor_, static_cast<char*>(to) + done, bytes - done, position_);
      if (got <= 0) break;
      done += got;
      position_ += got;
    }
    return done;
  }

 private:
  const int descriptor_;
  off_t position_;
};

void ReadFileHeader(Cursor& file, const std::string& path) {
  std::string magic(kTimelineMagic.size(), '\0');
  magic.resize(file.Read(magic.data(), magic.size()));
  Require(kTimelineMagic.starts_with(magic),
          "{}: is not a scull timeline; record one with scull run --profile=FILE or StopProfiler", Printable(path));
  uint32_t version = 0;
  Require(file.Read(&version, sizeof(version)) == sizeof(version),
          "{}: is empty or ends within its header, so it holds no events; record it again", Printable(path));
  Require(version >= 1 && version <= kTimelineVersion,
          "{}: is in timeline format {}, and this scull reads up to {}; use a newer scull", Printable(path), version,
          kTimelineVersion);
}

bool ReferencesAreValid(const proto::Plan& plan) {
  const auto is_value = [&](uint32_t index) { return index < static_cast<uint32_t>(plan.values_size()); };
  const auto is_node = [&](uint32_t index) { return index < static_cast<uint32_t>(plan.nodes_size()); };
  for (const proto::Plan::Node& node : plan.nodes()) {
    if (!std::all_of(node.inputs().begin(), node.inputs().end(), is_value)) return false;
    if (!std::all_of(node.outputs().begin(), node.outputs().end(), is_value)) return false;
  }
  for (const proto::Plan::Buffer& buffer : plan.buffers()) {
    if (!is_value(buffer.value()) || buffer.first_node() > buffer.last_node() || !is_node(buffer.last_node()))
      return false;
  }
  for (const proto::Plan::Gradient& gradient : plan.gradients()) {
    if (!is_value(gradient.value())) return false;
  }
  return std::all_of(plan.feeds().begin(), plan.feeds().end(), is_value) &&
         std::all_of(plan.edges().begin(), plan.edges().end(),
                     [&](const proto::Plan::Edge& edge) { return edge.from() <= edge.to() && is_node(edge.to()); });
}

}  // namespace

Timeline::Timeline(std::string path) : path_(std::move(path)), file_(OpenForReading(path_)) { ReadOn(); }

bool Timeline::WasReplaced() const {
  std::error_code ignored;
  return std::filesystem::exists(path_, ignored) &&
         !std::filesystem::equivalent(path_, fmt::format("/proc/self/fd/{}", fileno(file_.get())), ignored);
}

void Timeline::ReadOn() {
  ReadChunks(end_, SIZE_MAX, [this](uint32_t kind, const std::string& payload) {
    switch (kind) {
      case proto::CHUNK_DEFINITIONS:
        return ParseDefinitions(payload);
      case proto::CHUNK_TOTALS:
        return totals_.ParseFromString(payload);
      case proto::CHUNK_DEVICE_ACTIVITY:
        return device_.MergeFromString(payload);
      default:
        return true;
    }
  });
  try {
    if (!recording_.state().empty()) state_ = ParseState(recording_.state());
    if (!recording_.tracer_option().empty()) tracer_option_ = ParseTracerOption(recording_.tracer_option());
    ParseSortKey(totals_.sorted_key());
  } catch (const Error& error) {
    Fail("{}: {}", Printable(path_), error.what());
  }
  FindModels();
}

void Timeline::ReadChunks(Position& position, size_t limit,
                          FunctionRef<bool(uint32_t, const std::string&)> parse) const {
  Cursor file(file_.get(), position.bytes);
  const uint64_t file_bytes = file.FileBytes();
  if (position.bytes == 0) ReadFileHeader(file, path_);
  std::string payload;
  for (ChunkHeader header{}; position.chunks < limit && file.Read(&header, sizeof(header)) == sizeof(header);) {
    if (header.size > file_bytes) break;
    payload.resize(header.size);
    if (file.Read(payload.data(), payload.size()) != payload.size()) break;
    if (position.chunks >= end_.chunks && ChunkChecksum(header.kind, payload) != header.checksum) break;
    if (!parse(header.kind, payload)) {
      Fail("{}: chunk {} has a good checksum but makes no sense, so scull did not write it; record it again",
           Printable(path_), position.chunks);
    }
    position = {file.position(), position.chunks + 1};
  }
}

bool Timeline::ParseDefinitions(const std::string& payload) {
  proto::Definitions definitions;
  if (!definitions.ParseFromString(payload)) return false;
  if (definitions.has_recording()) recording_ = definitions.recording();
  for (const proto::EventName& name : definitions.names()) {
    names_.try_emplace(name.id(), Name{.index = static_cast<uint32_t>(names_.size())}).first->second.definition = name;
  }
  for (const proto::Definitions::Thread& thread : definitions.threads()) threads_[thread.id()] = thread;
  for (proto::Plan& plan : *definitions.mutable_plans()) {
    if (!AddPlan(std::move(plan))) return false;
  }
  return true;
}

bool Timeline::AddPlan(proto::Plan plan) {
  constexpr int64_t kMostCompletedValues = 400'000;  // With their nodes, about 200 MB.
  const uint32_t first_node_id = plan.first_node_id();
  if (plan.like() != 0) {
    const auto full = plans_.find(plan.like());
    if (full == plans_.end()) return true;  // It was of a step under way at a reset. Its events count by name.
    if ((completed_values_ += full->second.values_size()) > kMostCompletedValues) {
      if (!stand_ins_.contains(full->first)) stand_ins_[full->first] = WithoutSizes(full->second);
      unsized_[first_node_id] = &stand_ins_[full->first];
      return true;
    }
    if (!Complete(plan, full->second)) return false;
  }
  if (!ReferencesAreValid(plan)) return false;
  plans_[first_node_id] = std::move(plan);
  return true;
}

PlannedNode Timeline::FindNode(uint32_t id) const {
  const auto node_of = [&](uint32_t first_node_id, const proto::Plan& plan) {
    const auto index = static_cast<int>(id - first_node_id);
    return id - first_node_id < static_cast<uint32_t>(plan.nodes_size()) ? PlannedNode{&plan, &plan.nodes(index), index}
                                                                         : PlannedNode();
  };
  if (id == 0) return {};
  PlannedNode found;
  if (const auto after = plans_.upper_bound(id); after != plans_.begin())
    found = node_of(std::prev(after)->first, std::prev(after)->second);
  if (found.node != nullptr || unsized_.empty() || id < unsized_.begin()->first) return found;
  const auto& [first_node_id, stand_in] = *std::prev(unsized_.upper_bound(id));
  return node_of(first_node_id, *stand_in);
}

}  // namespace scull::core::profiler
