#include "tests/report/made_up_timeline.h"

#include "platform/profiler/timeline_format.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

using namespace profiler;

MadeUpTimeline::MadeUpTimeline() {
  recording.set_scull_version("0");
  recording.set_cpu_count(2);
  recording.set_instruction_set("AVX2");
  recording.set_flops_per_ns(100);
  proto::Recording::Bandwidth& bandwidth = *recording.add_bandwidths();
  bandwidth.set_up_to_bytes(UINT64_MAX);
  bandwidth.set_bytes_per_ns(10);
  plan.set_first_node_id(1);
  plan.set_device("cpu");
  plan.set_threads(1);
}

int MadeUpTimeline::Node(const std::string& name, const std::vector<int>& after) {
  const int index = plan.nodes_size();
  plan.add_values()->set_name("v" + std::to_string(index));
  proto::Plan::Node& node = *plan.add_nodes();
  node.set_name(name);
  node.add_origins()->set_op_index(index);
  node.add_outputs(index);
  for (const int before : after) {
    node.add_inputs(before);
    proto::Plan::Edge& edge = *plan.add_edges();
    edge.set_from(before);
    edge.set_to(index);
  }
  return index;
}

void MadeUpTimeline::Put(uint64_t value) {
  for (; value >= 0x80; value >>= 7) events_.mutable_records()->push_back(static_cast<char>(value | 0x80));
  events_.mutable_records()->push_back(static_cast<char>(value));
}

void MadeUpTimeline::Record(uint64_t tag) { Put((now_ns_ - std::exchange(recorded_ns_, now_ns_)) << kTagBits | tag); }

uint32_t MadeUpTimeline::Define(const std::string& name, proto::EventName::Kind kind, const std::string& path) {
  const auto [entry, is_new] = names_.try_emplace(name + path, names_.size() + kFirstNameId);
  if (is_new) {
    proto::EventName& defined = *definitions_.add_names();
    defined.set_id(entry->second);
    defined.set_text(name);
    defined.set_kind(kind);
    defined.set_path(path);
  }
  return entry->second;
}

void MadeUpTimeline::SwitchToModel(const std::string& name, const std::string& path) {
  proto::Plan next;
  next.set_first_node_id(plan.first_node_id() + plan.nodes_size());
  next.set_device(plan.device());
  next.set_threads(plan.threads());
  next.set_program(path);
  next.set_model(Define(name, proto::EventName::MODEL, path));
  if (plan.nodes_size() > 0) earlier_plans_.push_back(plan);
  plan = next;
}

void MadeUpTimeline::Event(const std::string& name, proto::EventName::Kind kind, FunctionRef<void()> body,
                           uint32_t outcome, uint32_t node) {
  Record(node != 0 ? kBeginWithDetailTag : kBeginTag);
  Put(Define(name, kind));
  if (node != 0) {
    const int64_t change = int64_t{node} - std::exchange(last_node_, node);
    Put(change < 0 ? -2 * change - 1 : 2 * change);
  }
  body();
  Record(kEndWithOutcomeTag);
  Put(outcome);
}

void MadeUpTimeline::Range(const std::string& name, uint64_t ns, proto::EventName::Kind kind) {
  Event(name, kind, [&] { Wait(ns); });
}

void MadeUpTimeline::Op(int node, FunctionRef<void()> body) {
  Event(plan.nodes(node).name(), proto::EventName::OP, body, 0, plan.first_node_id() + node);
}

void MadeUpTimeline::Op(int node, uint64_t ns) {
  Op(node, [&] { Wait(ns); });
}

void MadeUpTimeline::LoopOp(int node, uint64_t ns) {
  Op(node, [&] {
    Event(
        kLoopName, proto::EventName::DETAIL, [&] { Wait(ns); }, /*outcome=*/100);
  });
}

void MadeUpTimeline::Steps(int count, FunctionRef<void()> body, StepKind kind) {
  for (int step = 0; step < count; ++step)
    Event(kStepName, proto::EventName::STEP, body, static_cast<uint32_t>(kind), plan.model());
}

void MadeUpTimeline::Launch(const std::string& name, uint64_t ns, proto::DeviceActivities::Activity::Kind kind) {
  proto::DeviceActivities::Activity& activity = *device_.add_activities();
  activity.set_kind(kind);
  activity.set_name(name);
  activity.set_stream(7);
  activity.set_launch(device_.activities_size());
  activity.set_start_ns(now_ns_);
  activity.set_end_ns(now_ns_ + ns);
  Record(kLaunchTag);
  Put(activity.launch());
}

void MadeUpTimeline::Aggregate(const std::string& name, uint64_t calls, uint64_t total_ns, uint32_t node) {
  proto::Tally::Row& row = *aggregate_.add_rows();
  row.set_name(names_.at(name));
  row.set_node(node);
  row.set_calls(calls);
  row.set_total_ns(total_ns);
}

std::string MadeUpTimeline::Save() {
  *definitions_.mutable_recording() = recording;
  definitions_.mutable_plans()->Assign(earlier_plans_.begin(), earlier_plans_.end());
  if (plan.nodes_size() > 0) *definitions_.add_plans() = plan;
  totals.set_time_ns(now_ns_);
  totals.set_stopped(true);
  return folder_.Write("timeline", FileHeader() + ChunkOf(proto::CHUNK_DEFINITIONS, definitions_.SerializeAsString()) +
                                       ChunkOf(proto::CHUNK_TALLY, aggregate_.SerializeAsString()) +
                                       ChunkOf(proto::CHUNK_EVENTS, events_.SerializeAsString()) +
                                       ChunkOf(proto::CHUNK_DEVICE_ACTIVITY, device_.SerializeAsString()) +
                                       ChunkOf(proto::CHUNK_TOTALS, totals.SerializeAsString()));
}

const Analysis& MadeUpTimeline::Analyse() {
  analysis_ = std::make_unique<Analysis>(std::vector{Save()});
  return *analysis_;
}

std::string Collect(FunctionRef<void(TextSink)> write) {
  std::string text;
  write([&](std::string_view part) { text += part; });
  return text;
}

}  // namespace scull::core
